/* The lean step is the step of step.h in each CPU's assembly, where it saves few registers and can
 * leave the clock unread. It takes a plain entry near the top frame, and the exit of that frame,
 * outside of signal handlers. All else goes to C, which also allows it again after the slow path.
 *
 * It finds its addresses in copies within `self`. Where loads wait for the addresses of earlier
 * stores, as under the usual mitigation of Spectre, going by way of the track takes twice as long.
 */
#ifndef RUNTIME_EVENT_LEAN_H
#define RUNTIME_EVENT_LEAN_H

#include "runtime/event/arch/offsets.h"
#include "runtime/event/step.h"

#include <sys/param.h>

/* Lets it write up to the next sample. Context: a step, with nothing uncommitted. */
INLINE void lean_allow(struct track *track, struct pool_segment *segment)
{
    uint32_t room = segment->limit - MIN(segment->limit, sizeof(struct fdr_function) - 1);
    if (self.level != 1)
        return;
    self.progress = PEEK(segment->progress);
    self.segment = segment;
    self.frames = PEEK(track->frames);
    self.run_end = 0;
    track->lean_end = MIN((uint32_t)MAX(track->sample_at, 0), room);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(track->segment != segment))
        track->lean_end = 0;
}

/* Whether a step in C may leave the clock unread, as the lean one would. */
INLINE bool step_may_skip_clock(const struct step *step, uint32_t id)
{
    uint32_t end = progress_end(step->progress);
    return PEEK(process.ids[id]) & ID_UNTIMED && end < step->track->lean_end && end < self.run_end;
}

/* For a step in C that has read the clock: some untimed records may follow. */
INLINE void step_begin_run(const struct step *step)
{
    step->track->untimed_from = progress_end(step->progress);
    self.run_end = progress_end(step->progress) + RUN_LEAST;
}

#endif
