#include "runtime/event/timing/gaps.h"

#include "runtime/event/lean.h"
#include "runtime/event/timing/fast.h"
#include "runtime/event/timing/waits.h"

/* The slow path begins a thread's measuring, looks into stalls, and lets functions go untimed. */
static bool needs_slow_path(const struct step *step)
{
    const struct track *track = step->track;
    const struct sink *sink = PEEK(track->sink);
    return self.usage.epoch != sink->epoch || track->was_parked ||
           (track->fast && step->delta >= sink->limits.stall) || !step_has_room(step, WAITS_ROOM);
}

bool gap_settle(struct track *track, struct pool_segment *segment, uint64_t now)
{
    struct step step = {.track = track, .segment = segment};
    uint64_t last = segment->last_ticks;
    if (track->proved_short || PEEK(track->search.tries) || segment == track_stub(track) ||
        now < last)
        return false;
    if (now <= (track->deadline = waits_deadline(track, last))) {
        lean_allow(track, segment);
        return true;
    }
    step_load(&step);
    step_set_clock(&step, now);
    struct thread_usage usage = self.usage;
    struct waits waits;
    if (needs_slow_path(&step) || !waits_measure(track, &usage, last, now, &waits))
        return false;
    if (progress_depth(step.progress))
        step_write_waits(&step, &waits);
    step_publish(&step);
    atomic_signal_fence(memory_order_seq_cst);
    /* A handler has measured meanwhile. */
    if (track->segment != segment)
        return false;
    self.usage = usage;
    track->deadline = waits_deadline(track, now);
    if (track->fast)
        fast_review_open_calls(track, step.top, last, now, waits.preempted);
    lean_allow(track, segment);
    return true;
}
