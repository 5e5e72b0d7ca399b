#include "fdr/protocol/slow_calls.h"

#include "fdr/base/futex.h"
#include "fdr/base/hash.h"
#include "fdr/base/relaxed.h"
#include "fdr/pool/eviction.h"
#include "fdr/protocol/options.h"

_Static_assert((int)TRIGGER_FILES_MAX <= (int)POOL_SLOW_CALLS, "each file has a place");
_Static_assert((int)TRIGGERS_MAX <= (int)POOL_TRIGGERS, "each trigger has a place");

static uint64_t check_of(const struct fdr_trigger_block *call)
{
    return hash_bytes(1, call, sizeof *call);
}

/* Takes the place of the quickest call so far, if this one is slower. */
static struct pool_slow_call *take_place(struct pool_slow_call *places, uint32_t kept,
                                         uint64_t ticks)
{
    for (;;) {
        struct pool_slow_call *quickest = places;
        for (struct pool_slow_call *place = places + 1; place < places + kept; place++)
            if (PEEK(place->ticks) < PEEK(quickest->ticks))
                quickest = place;
        uint64_t old = quickest->ticks;
        if (old >= ticks)
            return NULL;
        if (atomic_compare_exchange_strong(&quickest->ticks, &old, ticks))
            return quickest;
    }
}

bool slow_call_add(struct pool *pool, uint32_t kept, const struct fdr_trigger_block *call)
{
    struct slow_calls_section *section = &pool->header->slow_calls;
    section->count++;
    struct pool_slow_call *place =
        take_place(section->slowest, kept, call->end_ticks - call->start_ticks);
    if (!place)
        return false;
    place->call = *call;
    place->check = check_of(call);
    section->queued++;
    pool_hold_newest(pool, HOLD_FOR_SLOW_CALL, true);
    futex_wake_all(&section->queued);
    return true;
}

bool slow_call_at(const struct pool *pool, uint32_t place, struct fdr_trigger_block *call)
{
    const struct pool_slow_call *shared = &pool->header->slow_calls.slowest[place];
    uint64_t check = shared->check;
    *call = shared->call;
    return check == check_of(call);
}

void slow_calls_handled(struct pool *pool, uint32_t queued)
{
    _Atomic uint64_t *hold = &pool->header->eviction.holds[HOLD_FOR_SLOW_CALL];
    uint64_t stamp = *hold;
    pool->header->slow_calls.handled = queued;
    if (!slow_calls_are_waiting(pool))
        atomic_compare_exchange_strong(hold, &stamp, 0);
}
