#include "runtime/event/stacks/reach.h"

#include "fdr/base/hash.h"

#include <sys/param.h>

enum { PAIRS = 1 << 14 };

static _Atomic uint32_t pairs[PAIRS];

static uint64_t hash_pair(uint32_t outer, uint32_t inner)
{
    return hash_word(1ULL << 63, (uint64_t)outer << 32 | inner);
}

bool pair_is_known(uint32_t outer, uint32_t inner)
{
    uint64_t hash = hash_pair(outer, inner);
    return PEEK(pairs[hash % PAIRS]) == hash >> 32;
}

void pair_note(uint32_t outer, uint32_t inner)
{
    uint64_t hash = hash_pair(outer, inner);
    POKE(pairs[hash % PAIRS], (uint32_t)(hash >> 32));
}

bool stack_holds(const struct track *track, uint64_t top, uint64_t key)
{
    if (!track->is_fiber)
        return key >= track->lowest_key && !is_in_inner_stack(track, key);
    return key >= MIN(track->lowest_key, top) && key <= track->stack_base;
}

void stack_move_floor(struct track *track, struct frame *top, uint64_t key)
{
    struct frame *frame = PEEK(track->frames);
    uint64_t old = frame->key, moved = MIN(key, UINT64_MAX - NEAR_BYTES / 2) + NEAR_BYTES / 2;
    for (; frame <= top && frame->key == old; frame++)
        frame->key = moved;
}

/* A thread's stack may hold a fiber's, as a local array; so there each pair is checked once. */
bool stack_reaches(struct track *track, struct frame *top, uint32_t id, uint64_t key)
{
    if (!stack_holds(track, UINT64_MAX, key) || (!track->is_fiber && top->key - key > NEAR_BYTES &&
                                                 !pair_is_known(frame_function(top), id)))
        return false;
    if (top->key == PEEK(track->frames)->key)
        stack_move_floor(track, top, key);
    return key < top->key;
}
