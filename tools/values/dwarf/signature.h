/* A function's parameters and result: their names and types, and where they are as it is entered
 * and left. That follows from the calling convention, unless the optimiser has changed the
 * function; then only DWARF's locations count. */
#ifndef TOOLS_VALUES_DWARF_SIGNATURE_H
#define TOOLS_VALUES_DWARF_SIGNATURE_H

#include "tools/values/dwarf/changes.h"
#include "tools/values/dwarf/location.h"

struct parameter {
    const char *name; /* May be empty. */
    Dwarf_Die type;
    struct place place;
};

struct signature {
    const struct convention *convention;
    const char *symbol;
    bool has_dwarf;               /* Otherwise the rest is empty. */
    struct parameter *parameters; /* Free them. */
    size_t parameter_count;
    struct parameter result;
};

/* Fills in the rest. */
void signature_read(struct signature *signature, Dwarf_Die function, struct entry entry,
                    struct changes *changes);

/* Without types: the place of parameter `number`, from 1, if all are integers, or all floats. 0 is
 * the result. */
struct place signature_plain_place(const struct signature *signature, unsigned number,
                                   bool is_float);

#endif
