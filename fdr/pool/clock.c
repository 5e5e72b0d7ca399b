#include "fdr/pool/clock.h"

#include "fdr/base/hash.h"
#include "fdr/base/relaxed.h"

#include <sched.h>
#include <stdlib.h>

enum { CLOCK_UNSET, CLOCK_BEING_SET, CLOCK_SET };
enum { PATIENCE = 100000, ANCHOR_PERIOD_S = 10 };
/* What the counter may lag by, before that is taken for a step: this, and a part of the time. */
enum { TOLERANCE_NS = 200000, TOLERANCE_PART = 1000 };

/* This process's own, since another time namespace has other kernel clocks. */
static struct {
    _Atomic bool is_locked;
    struct raw_instant first, last;
    uint64_t rate;
    _Atomic uint64_t checked_at, period;
} watch;

void pool_set_clock(struct pool *pool, struct fdr_clock clock)
{
    struct clock_section *shared = &pool->header->clock;
    shared->origin = clock.origin;
    shared->origin_raw_ns = clock.origin_raw_ns;
    shared->ticks_per_second = clock.ticks_per_second;
    shared->correction = PEEK(ticks_correction);
    shared->anchored_at = clock.origin.ticks;
    shared->state = CLOCK_SET;
}

struct fdr_clock pool_clock(const struct pool *pool)
{
    const struct clock_section *shared = &pool->header->clock;
    if (shared->state != CLOCK_SET)
        return (struct fdr_clock){0};
    return (struct fdr_clock){shared->origin, shared->ticks_per_second, shared->origin_raw_ns};
}

struct fdr_clock pool_follow_clock(const struct pool *pool)
{
    struct fdr_clock clock = pool_clock(pool);
    if (!clock.ticks_per_second)
        return clock;
    ticks_correction = pool->header->clock.correction;
    watch.first = watch.last = raw_instant_now();
    watch.period = watch.rate = clock.ticks_per_second;
    watch.checked_at = watch.last.ticks;
    return clock;
}

struct fdr_clock pool_start_clock(struct pool *pool)
{
    _Atomic uint32_t *state = &pool->header->clock.state;
    uint32_t unset = CLOCK_UNSET;
    bool first = atomic_compare_exchange_strong(state, &unset, CLOCK_BEING_SET);
    /* The one that is setting it may have been killed. */
    for (int i = 0; !first && *state != CLOCK_SET && i < PATIENCE; i++)
        sched_yield();
    if (*state != CLOCK_SET) {
        clock_choose_source();
        pool_set_clock(pool, fdr_clock_start());
    }
    return pool_follow_clock(pool);
}

bool pool_clock_needs_check(uint64_t now)
{
    return now - PEEK(watch.checked_at) >= PEEK(watch.period);
}

void pool_clock_after_fork(void)
{
    watch.is_locked = false;
}

/* The first process to notice sets the correction for all, so that their times still agree. */
static void correct(struct pool *pool, uint64_t lag, uint64_t tolerance)
{
    int64_t wanted = PEEK(ticks_correction) + (int64_t)lag, shared = pool->header->clock.correction;
    if ((uint64_t)shared - (uint64_t)wanted + tolerance > 2 * tolerance)
        pool->header->clock.correction = shared = wanted;
    ticks_correction = shared;
}

static uint64_t check_of(const struct fdr_clock_block *instant)
{
    return hash_bytes(1, instant, sizeof *instant);
}

static void leave_anchor(struct pool *pool, uint64_t now)
{
    struct clock_section *shared = &pool->header->clock;
    uint64_t last = shared->anchored_at;
    if (now - last < ANCHOR_PERIOD_S * watch.rate ||
        !atomic_compare_exchange_strong(&shared->anchored_at, &last, now))
        return;
    struct pool_anchor *anchor = &shared->anchors[shared->anchor_count % POOL_ANCHORS];
    struct fdr_clock_block instant = fdr_clock_sample();
    anchor->instant = instant;
    anchor->check = check_of(&instant);
    shared->anchor_count++;
}

static void compare_with_kernel(struct pool *pool)
{
    struct raw_instant now = raw_instant_now();
    if (now.ns <= watch.last.ns)
        return;
    uint64_t elapsed = scale(now.ns - watch.last.ns, watch.rate, NS_PER_SECOND);
    uint64_t tolerance = scale(TOLERANCE_NS, watch.rate, NS_PER_SECOND) + elapsed / TOLERANCE_PART;
    int64_t lag = (int64_t)(watch.last.ticks + elapsed - now.ticks);
    if (lag > (int64_t)tolerance && PEEK(ticks_correction) != TICKS_FROM_KERNEL)
        correct(pool, (uint64_t)lag, tolerance);
    /* After a step either way, the rate is measured anew. */
    if ((uint64_t)llabs(lag) > tolerance)
        now = watch.first = raw_instant_now();
    else if (now.ns - watch.first.ns >= NS_PER_SECOND)
        watch.rate = scale(now.ticks - watch.first.ticks, NS_PER_SECOND, now.ns - watch.first.ns);
    watch.last = now;
    watch.checked_at = now.ticks;
}

void pool_check_clock(struct pool *pool)
{
    while (atomic_exchange(&watch.is_locked, true))
        sched_yield();
    if (!watch.rate)
        pool_follow_clock(pool);
    if (watch.rate) {
        compare_with_kernel(pool);
        leave_anchor(pool, ticks_now());
    }
    watch.is_locked = false;
}

bool pool_anchor(const struct pool *pool, uint32_t number, struct fdr_clock_block *anchor)
{
    const struct pool_anchor *shared = &pool->header->clock.anchors[number % POOL_ANCHORS];
    uint64_t check = shared->check;
    *anchor = shared->instant;
    return check == check_of(anchor);
}
