/* Finds the functions in DWARF. */
#ifndef TOOLS_VALUES_DWARF_FUNCTIONS_H
#define TOOLS_VALUES_DWARF_FUNCTIONS_H

#include "tools/values/dwarf/types.h"

struct function_walk {
    bool (*wants_unit)(void *context, Dwarf_Die *unit); /* NULL for all. */
    void (*visit)(void *context, Dwarf_Die *function);
    void *context;
};

/* Visits declarations too. */
void functions_walk(Dwarf *dwarf, const struct function_walk *walk);

#endif
