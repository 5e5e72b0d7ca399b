#include "runtime/event/timing/samples.h"

#include "runtime/event/kernel.h"
#include "runtime/event/lean.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum { FAST_SAMPLE_PERIOD = 256 }; /* Without a budget. */
enum { RECORD = sizeof(struct fdr_function), NEVER = INT32_MAX / 2 };

struct samples samples;

void samples_ring_bell(void)
{
    samples.bell++;
    call_kernel(&(struct kernel_call){SYS_futex, {(long)&samples.bell, FUTEX_WAKE, 1}});
}

static void tell_budget(const struct track *track, uint32_t id, const struct frame *caller)
{
    union sample sample = {
        .id = id, .caller = frame_id(caller), .is_untimed = !!(PEEK(process.ids[id]) & ID_UNTIMED)};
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
    uint32_t random = (uint32_t)((segment->last_ticks + progress) * 0x9e3779b97f4a7c15 >> 32);
    uint32_t mean = for_budget ? SAMPLE_PERIOD : FAST_SAMPLE_PERIOD;
    uint32_t distance = (mean / 2 + 1 + (random & (mean - 1))) * RECORD;
    track->sample_at =
        for_budget || track->fast ? (int32_t)(progress_end(progress) + distance) : NEVER;
    lean_allow(track, segment);
}
