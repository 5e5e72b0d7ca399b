/* The distinct call stacks of a trace, as a tree. They are numbered from 0 in the order they are
 * met, so a parent's number is below its children's. All zero is empty. */
#ifndef TOOLS_STATS_STACKS_H
#define TOOLS_STATS_STACKS_H

#include "fdr/base/hash.h"

#include <stddef.h>
#include <stdint.h>

#define NO_STACK UINT32_MAX

struct stack {
    uint32_t parent; /* NO_STACK at depth 0. */
    uint32_t function, depth;
};

struct stacks {
    struct stack *items;
    size_t count;
    uint32_t *open; /* By depth. */
    size_t depth_count;
    /* A hash table of numbers plus 1, by parent and function. The keys are in `items`, which makes
     * it a third the size of a struct table. */
    uint32_t *slots;
    size_t slot_count;
};

static inline uint32_t *stacks_slot(const struct stacks *stacks, uint32_t parent, uint32_t function)
{
    size_t at = ((uint64_t)parent << 32 | function) * HASH_FACTOR >> 1 >>
                __builtin_clzll(stacks->slot_count);
    for (uint32_t found; (found = stacks->slots[at]); at = (at + 1) & (stacks->slot_count - 1))
        if (stacks->items[found - 1].parent == parent &&
            stacks->items[found - 1].function == function)
            break;
    return &stacks->slots[at];
}

uint32_t stacks_add(struct stacks *stacks, struct stack stack);

/* The number of a call's stack. Give it each of a thread's calls, in order. */
static inline uint32_t stacks_enter(struct stacks *stacks, uint32_t depth, uint32_t function)
{
    uint32_t parent = depth ? stacks->open[depth - 1] : NO_STACK;
    uint32_t found = stacks->slots ? *stacks_slot(stacks, parent, function) : 0;
    uint32_t number =
        found ? found - 1 : stacks_add(stacks, (struct stack){parent, function, depth});
    return stacks->open[depth] = number;
}

/* Frees what only stacks_enter() needs, which may not be called again. */
void stacks_close(struct stacks *stacks);

/* Reorders `numbers`, which holds every stack once, so that each is followed by its descendants.
 * Siblings keep their order. */
void stacks_nest(const struct stacks *stacks, uint32_t *numbers);

void stacks_free(struct stacks *stacks);

#endif
