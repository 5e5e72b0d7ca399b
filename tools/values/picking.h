/* What `args` and `libcalls` pick among a file's symbols. */
#ifndef TOOLS_VALUES_PICKING_H
#define TOOLS_VALUES_PICKING_H

#include "tools/base/table.h"
#include "tools/values/expression.h"
#include "tools/values/libcalls.h"

#include <libelf.h>

struct picked {
    uint64_t address, size;
    char *name;
    uint64_t matches;              /* Of a function: bit N for value N of `args`. */
    const struct libcall *libcall; /* Or NULL. */
};

/* All zero but for the first four is empty. */
struct picking {
    const struct args_value *values;
    size_t value_count; /* At most 64. */
    bool takes_libcalls, takes_variables;
    struct picked *functions, *variables;
    size_t function_count, variable_count;
    struct table globals; /* Under `args`: the addresses of all functions with a global symbol. */
};

/* Adds from the file, or from one of its debug files. */
void picking_add(struct picking *picking, Elf *elf);

/* Leaves one of each address, in order. */
void picking_sort(struct picking *picking);

void picking_free(struct picking *picking);

#endif
