#include "tools/stats/stacks.h"

#include "tools/base/array.h"

#include <stdlib.h>

static void grow_slots(struct stacks *stacks)
{
    free(stacks->slots);
    stacks->slot_count = stacks->slot_count ? 2 * stacks->slot_count : 1024;
    stacks->slots = array_new(stacks->slot_count, sizeof *stacks->slots);
    for (uint32_t i = 0; i < stacks->count; i++)
        *stacks_slot(stacks, stacks->items[i].parent, stacks->items[i].function) = i + 1;
}

uint32_t stacks_add(struct stacks *stacks, struct stack stack)
{
    /* Each collision costs a look at an item, so the table is kept sparse while that is cheap. */
    if (stacks->count >= stacks->slot_count / (stacks->count < 1 << 16 ? 8 : 2))
        grow_slots(stacks);
    ARRAY_ADD(stacks->items, stacks->count) = stack;
    if (stack.depth == stacks->depth_count)
        ARRAY_ADD(stacks->open, stacks->depth_count) = NO_STACK;
    *stacks_slot(stacks, stack.parent, stack.function) = (uint32_t)stacks->count;
    return (uint32_t)stacks->count - 1;
}

void stacks_close(struct stacks *stacks)
{
    free(stacks->slots);
    stacks->slots = NULL;
}

void stacks_nest(const struct stacks *stacks, uint32_t *numbers)
{
    /* `room` is how many places a stack takes with its descendants, less those given to children.
     */
    struct place {
        uint32_t room, offset;
    } *places = array_new(stacks->count, sizeof *places);
    const struct stack *items = stacks->items;

    for (size_t i = stacks->count; i--;) {
        places[i].offset = ++places[i].room; /* Its size, until it is placed. */
        if (items[i].depth)
            places[items[i].parent].room += places[i].room;
    }
    /* Last sibling first, each takes the end of what is left of its parent's room. */
    uint32_t top_room = (uint32_t)stacks->count;
    for (size_t i = stacks->count; i--;) {
        uint32_t number = numbers[i];
        uint32_t *left = items[number].depth ? &places[items[number].parent].room : &top_room;
        places[number].offset = *left -= places[number].offset;
    }
    /* Offsets become absolute, parents first. */
    for (uint32_t i = 0; i < stacks->count; i++) {
        if (items[i].depth)
            places[i].offset += places[items[i].parent].offset;
        numbers[places[i].offset] = i;
    }
    free(places);
}

void stacks_free(struct stacks *stacks)
{
    free(stacks->items);
    free(stacks->open);
    free(stacks->slots);
}
