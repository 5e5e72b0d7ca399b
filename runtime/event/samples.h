/* The ids of about one call in SAMPLE_PERIOD, from all threads, for the budget. */
#ifndef RUNTIME_EVENT_SAMPLES_H
#define RUNTIME_EVENT_SAMPLES_H

#include "runtime/event/track.h"

enum { SAMPLE_SLOTS = 1 << 14, SAMPLE_PERIOD = 32, SAMPLED_CPUS = 64 };

struct samples {
    _Atomic uint32_t count;
    _Atomic uint32_t ids[SAMPLE_SLOTS];
    _Atomic pid_t threads[SAMPLED_CPUS]; /* The last that was sampled on each CPU. */
};

extern HIDDEN struct samples samples;

/* Returns how many calls to pass over next: a random number, so that no loop keeps step with it.
 * Context: the hot path. */
static inline int32_t samples_take(const struct track *track, uint32_t id)
{
    if (!PEEK(process.sampling))
        return INT32_MAX;
    uint32_t number = atomic_fetch_add_explicit(&samples.count, 1, memory_order_relaxed);
    POKE(samples.ids[number % SAMPLE_SLOTS], id);
    POKE(samples.threads[track->cpu % SAMPLED_CPUS], track->identity.tid);
    uint64_t bits = (number + ticks_now()) * 0x9e3779b97f4a7c15;
    return (int32_t)((bits >> 32) % (2 * SAMPLE_PERIOD - 1));
}

#endif
