/* Where LLVM sees all calls of a function, it drops a result that no caller needs, and at -O3 the
 * address of a result in memory. DWARF does not say which of these it did, so the machine code has
 * to tell. */
#ifndef TOOLS_VALUES_DWARF_CHANGES_H
#define TOOLS_VALUES_DWARF_CHANGES_H

#include "tools/base/table.h"
#include "tools/code/results.h"
#include "tools/values/dwarf/types.h"
#include "tools/values/place.h"

/* All zero but for the first three is empty. The rest is read when it is first needed. */
struct changes {
    Elf *elf; /* With the code. */
    Dwarf *dwarf;
    const struct table *globals; /* The addresses of the functions that have a global symbol. */
    struct image image;
    struct decoder *decoder;
    struct call_site *sites;
    size_t site_count;
    struct table newest; /* From a local function's address to the number of a site, from 1. */
    uint32_t searches;
};

/* Whether the function is `static`, or link-time optimisation may have made it so. */
bool changes_are_possible(const struct changes *changes, Dwarf_Die function);

/* Whether such a function is sure to leave its result in this place. Unless it `may_be_dropped`,
 * one in registers is taken to be there. */
bool changes_keep_result(struct changes *changes, Dwarf_Die function, const struct place *place,
                         bool may_be_dropped);

/* Whether it is sure to get the address for its result in this register, and not as a parameter. */
bool changes_keep_result_address(struct changes *changes, Dwarf_Die function, uint8_t number);

void changes_free(struct changes *changes);

#endif
