#include "tools/stats/stacks.h"

#include "tools/base/array.h"

#include <stdlib.h>

uint32_t stacks_add(struct stacks *stacks, uint64_t key, struct stack stack)
{
    ARRAY_ADD(stacks->items, stacks->count) = stack;
    if (stack.depth == stacks->depth_count)
        ARRAY_ADD(stacks->open, stacks->depth_count) = NO_STACK;
    table_set(&stacks->numbers, key, (uint32_t)stacks->count);
    return (uint32_t)stacks->count - 1;
}

void stacks_nest(const struct stacks *stacks, uint32_t *numbers)
{
    struct place {
        uint32_t descendants, taken, offset;
    } *places = array_new(stacks->count, sizeof *places), top = {0};
    const struct stack *items = stacks->items;

    for (size_t i = stacks->count; i--;)
        if (items[i].depth)
            places[items[i].parent].descendants += 1 + places[i].descendants;
    /* Each takes the next room behind its parent; then offsets become absolute, parents first. */
    for (size_t i = 0; i < stacks->count; i++) {
        uint32_t number = numbers[i];
        struct place *parent = items[number].depth ? &places[items[number].parent] : &top;
        places[number].offset = parent->taken;
        parent->taken += 1 + places[number].descendants;
    }
    for (uint32_t i = 0; i < stacks->count; i++) {
        if (items[i].depth)
            places[i].offset += places[items[i].parent].offset + 1;
        numbers[places[i].offset] = i;
    }
    free(places);
}

void stacks_free(struct stacks *stacks)
{
    free(stacks->items);
    free(stacks->open);
    table_free(&stacks->numbers);
}
