/* A growing list of ids. */
#ifndef RUNTIME_SITES_BUDGET_ID_LIST_H
#define RUNTIME_SITES_BUDGET_ID_LIST_H

#include "fdr/base/scratch.h"

#include <stdint.h>

struct id_list {
    struct scratch memory;
    size_t count;
};

static inline uint32_t *ids_in(const struct id_list *list)
{
    return list->memory.bytes;
}

static inline bool id_list_add(struct id_list *list, uint32_t id)
{
    if (!scratch_reserve(&list->memory, (list->count + 1) * sizeof id))
        return false;
    ids_in(list)[list->count++] = id;
    return true;
}

#endif
