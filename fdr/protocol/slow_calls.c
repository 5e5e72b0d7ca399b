#include "fdr/protocol/slow_calls.h"

#include "fdr/base/futex.h"
#include "fdr/base/hash.h"
#include "fdr/base/relaxed.h"
#include "fdr/pool/eviction.h"
#include "fdr/protocol/options.h"

_Static_assert((int)TRIGGERS_MAX <= (int)POOL_TRIGGERS, "each trigger has a place");

struct place {
    _Atomic uint64_t ticks;
    _Atomic uint64_t check; /* Tells whether `slow` is whole. */
    struct slow_call slow;
};

static uint64_t check_of(const struct slow_call *slow)
{
    return hash_bytes(1, slow, sizeof *slow);
}

static struct place *first_places(const struct pool *pool, uint32_t count)
{
    return pool_at(pool, pool->header->slow_calls.places, count * sizeof(struct place));
}

bool slow_calls_prepare(struct pool *pool, uint32_t kept)
{
    return (pool->header->slow_calls.places = pool_allocate(pool, kept * sizeof(struct place)));
}

/* Takes the place of the quickest call so far, if this one is slower. */
static struct place *take_place(struct place *places, uint32_t kept, uint64_t ticks)
{
    for (;;) {
        struct place *quickest = places;
        for (struct place *place = places + 1; place < places + kept; place++)
            if (PEEK(place->ticks) < PEEK(quickest->ticks))
                quickest = place;
        uint64_t old = quickest->ticks;
        if (old >= ticks)
            return NULL;
        if (atomic_compare_exchange_strong(&quickest->ticks, &old, ticks))
            return quickest;
    }
}

bool slow_call_add(struct pool *pool, uint32_t kept, const struct slow_call *slow)
{
    struct slow_calls_section *section = &pool->header->slow_calls;
    struct place *place = first_places(pool, kept);
    section->count++;
    /* The 1 sets a call of no length apart from a free place. */
    if (!place ||
        !(place = take_place(place, kept, slow->call.end_ticks - slow->call.start_ticks + 1)))
        return false;
    place->slow = *slow;
    place->check = check_of(slow);
    section->queued++;
    pool_hold_newest(pool, HOLD_FOR_SLOW_CALL, true);
    futex_wake_all(&section->queued);
    return true;
}

bool slow_call_at(const struct pool *pool, uint32_t place, struct slow_call *slow)
{
    const struct place *places = first_places(pool, place + 1);
    if (!places)
        return false;
    uint64_t check = places[place].check;
    *slow = places[place].slow;
    return check == check_of(slow) && slow->child_count <= SLOW_CHILDREN;
}

void slow_calls_handled(struct pool *pool, uint32_t queued)
{
    _Atomic uint64_t *hold = &pool->header->eviction.holds[HOLD_FOR_SLOW_CALL];
    uint64_t stamp = *hold;
    pool->header->slow_calls.handled = queued;
    if (!slow_calls_are_waiting(pool))
        atomic_compare_exchange_strong(hold, &stamp, 0);
}
