#include "runtime/event/timing/samples.h"

#include "fdr/base/hash.h"
#include "runtime/event/kernel.h"
#include "runtime/event/lean.h"
#include "runtime/event/timing/fast.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* Without a budget. Samples cost as much as ten events, and the second kind finds nothing new. */
enum { PERIOD_AFTER_TIMED = 256, PERIOD_AFTER_UNTIMED = 1024 };
enum { RECORD = sizeof(struct fdr_function), NEVER = INT32_MAX / 2 };

struct samples samples;

void samples_ring_bell(void)
{
    samples.bell++;
    call_kernel(&(struct kernel_call){SYS_futex, {(long)&samples.bell, FUTEX_WAKE, 1}});
}

static void tell_budget(const struct track *track, uint32_t id, const struct frame *caller)
{
    union sample sample = {.id = id, .caller = frame_id(caller), .is_untimed = is_untimed(id)};
    uint32_t number = atomic_fetch_add_explicit(&samples.count, 1, memory_order_relaxed);
    POKE(samples.slots[number % SAMPLE_SLOTS], sample.word);
    POKE(samples.threads[track->cpu % SAMPLED_CPUS], self.tid);
    if (number == PEEK(samples.alarm))
        samples_ring_bell();
}

void sample_take(struct track *track, struct pool_segment *segment, uint32_t id,
                 const struct frame *caller)
{
    bool for_budget = PEEK(process.sampling);
    if (for_budget)
        tell_budget(track, id, caller);
    /* The distance is random, so that no loop keeps step with it. */
    uint64_t progress = PEEK(segment->progress);
    uint32_t random = (uint32_t)((segment->last_ticks + progress) * HASH_FACTOR >> 32);
    uint32_t mean = for_budget       ? SAMPLE_PERIOD
                    : is_untimed(id) ? PERIOD_AFTER_UNTIMED
                                     : PERIOD_AFTER_TIMED;
    uint32_t distance = (mean / 2 + 1 + (random & (mean - 1))) * RECORD;
    track->sample_at =
        for_budget || track->fast ? (int32_t)(progress_end(progress) + distance) : NEVER;
    lean_allow(track, segment);
}
