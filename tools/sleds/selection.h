/* The functions that the globs of `luge sleds` pick. */
#ifndef TOOLS_SLEDS_SELECTION_H
#define TOOLS_SLEDS_SELECTION_H

#include "patcher/globs.h"

struct selection {
    const char *const *globs;
    size_t count; /* 0 picks all. */
    struct glob_set *set;
};

bool is_selected(const struct selection *selection, const char *raw_name);

/* Ends the process if a glob has matched no function of this kind. */
void selection_check(const struct selection *selection, const char *kind, const char *advice);

#endif
