/* The distinct call stacks of a trace, as a tree. They are numbered from 0 in the order they are
 * met, so a parent's number is below its children's. All zero is empty. */
#ifndef TOOLS_STATS_STACKS_H
#define TOOLS_STATS_STACKS_H

#include "tools/base/table.h"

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
    struct table numbers; /* From a parent and a function to the number plus one. */
};

uint32_t stacks_add(struct stacks *stacks, uint64_t key, struct stack stack);

/* The number of a call's stack. Give it each of a thread's calls, in order. */
static inline uint32_t stacks_enter(struct stacks *stacks, uint32_t depth, uint32_t function)
{
    uint32_t parent = depth ? stacks->open[depth - 1] : NO_STACK;
    uint64_t key = (uint64_t)parent << 32 | function;
    uint32_t found = table_get(&stacks->numbers, key);
    uint32_t number =
        found ? found - 1 : stacks_add(stacks, key, (struct stack){parent, function, depth});
    return stacks->open[depth] = number;
}

/* Reorders `numbers`, which holds every stack once, so that each is followed by its descendants.
 * Siblings keep their order. */
void stacks_nest(const struct stacks *stacks, uint32_t *numbers);

void stacks_free(struct stacks *stacks);

#endif
