/* The distinct pairs of a function and one of its calls' values, numbered from 0 in the order they
 * are met. All zero but for the name is empty. */
#ifndef TOOLS_STATS_GROUPS_H
#define TOOLS_STATS_GROUPS_H

#include "tools/trace/trace.h"

#define NO_GROUP UINT32_MAX

struct groups {
    const char *name; /* Of the value; "detail" also stands for a scope's. */
    struct group {
        uint32_t function, size;
        size_t offset; /* In `texts`. */
        bool is_number;
    } *items;
    size_t count;
    struct text texts;
    struct table by_hash;
    const char **other_names; /* Of the values that were met while there was no group. */
    size_t other_name_count;
};

/* The number of a call's group, or NO_GROUP if it has no such value. */
uint32_t groups_enter(struct groups *groups, const struct batch *batch, const struct call *call,
                      uint32_t function);

/* As text_value_raw() gives it. */
static inline struct bytes group_value(const struct groups *groups, uint32_t number)
{
    return (struct bytes){groups->texts.start + groups->items[number].offset,
                          groups->items[number].size};
}

void groups_free(struct groups *groups);

#endif
