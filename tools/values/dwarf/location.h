/* Where DWARF says that a parameter is at its function's first instruction. */
#ifndef TOOLS_VALUES_DWARF_LOCATION_H
#define TOOLS_VALUES_DWARF_LOCATION_H

#include "tools/values/arch/arch.h"
#include "tools/values/dwarf/types.h"

/* The function's first instruction, and the first behind its entry sled, if it has one. */
struct entry {
    uint64_t start, body;
};

/* Nowhere if it tells only of later, as of the slot that a prologue copies it to. */
struct place location_at_entry(const struct convention *convention, Dwarf_Die function,
                               Dwarf_Die parameter, struct entry entry);

#endif
