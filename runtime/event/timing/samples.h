/* About one event in SAMPLE_PERIOD is a sample. It is always timed, it tells the budget what is
 * being called, and `fast` how long that takes. Built with general registers only. */
#ifndef RUNTIME_EVENT_TIMING_SAMPLES_H
#define RUNTIME_EVENT_TIMING_SAMPLES_H

#include "runtime/event/step.h"

enum { SAMPLE_SLOTS = 1 << 14, SAMPLE_PERIOD = 64, SAMPLED_CPUS = 64 };

union sample {
    uint64_t word;
    struct {
        uint32_t id;
        uint32_t caller : 31; /* The innermost recorded call around it; or 0. */
        uint32_t is_untimed : 1;
    };
};

/* From all threads, for the budget. */
struct samples {
    _Atomic uint32_t count;
    _Atomic uint32_t alarm; /* The sample of this number rings the bell. */
    _Atomic uint32_t bell;
    _Atomic uint64_t slots[SAMPLE_SLOTS];
    _Atomic pid_t threads[SAMPLED_CPUS]; /* The last that was sampled on each CPU. */
};

extern HIDDEN struct samples samples;

INLINE bool step_is_sample(const struct step *step)
{
    return (int32_t)progress_end(step->progress) >= step->track->sample_at;
}

/* Context: a step, with nothing uncommitted. */
HIDDEN void sample_take(struct track *track, struct pool_segment *segment, uint32_t id,
                        const struct frame *caller);

/* Wakes the thread that reviews the budget. Context: any. */
HIDDEN void samples_ring_bell(void);

#endif
