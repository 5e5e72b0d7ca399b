/* What a step does when its track's deadline has passed, as it does every few microseconds. Built
 * with general registers only. */
#ifndef RUNTIME_EVENT_TIMING_GAPS_H
#define RUNTIME_EVENT_TIMING_GAPS_H

#include "runtime/event/step.h"

/* Commits the notes of any wait before `now`. False leaves the event to the slow path. */
HIDDEN bool gap_settle(struct track *track, struct pool_segment *segment, uint64_t now);

/* For a step that has read the clock and has nothing uncommitted. Asking the kernel takes time,
 * which a call that `begins` here is spared. */
INLINE bool step_settle_gap(struct step *step, bool begins)
{
    if (LIKELY(step->now <= step->track->deadline))
        return true;
    if (!gap_settle(step->track, step->segment, step->now))
        return false;
    step_load(step);
    step_set_clock(step, begins ? ticks_now() : step->now);
    return true;
}

INLINE bool step_take_time(struct step *step, bool begins)
{
    step_read_clock(step);
    return step_settle_gap(step, begins);
}

#endif
