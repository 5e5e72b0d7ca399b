/* A recipe in the making, with the layout that names its values. All zero is empty. */
#ifndef TOOLS_VALUES_DRAFT_H
#define TOOLS_VALUES_DRAFT_H

#include "fdr/protocol/recipes.h"
#include "tools/base/text.h"

struct draft_field {
    const char *name;
    enum fdr_value_type type;
    bool is_result;
    struct capture capture;
    struct text constants; /* As the layout has them. */
    uint16_t constant_count;
};

struct draft {
    struct draft_field fields[FDR_FIELDS_MAX];
    size_t field_count;
    uint64_t address, matches;
    enum role role;
    const char *libcall;
    struct text complaint; /* The first thing that could not be done. */
};

/* Copies the name and takes over the constants. One with the same name is replaced. */
void draft_add(struct draft *draft, struct draft_field field);

/* Adds the recipe to `out`, and empties the draft. */
void draft_finish(struct draft *draft, struct text *out);

#endif
