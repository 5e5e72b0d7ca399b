/* Tells waiting from running, with no privilege: a thread that loses the CPU leaves a gap between
 * two events, and its CPU clock falls behind. Built with general registers only. */
#ifndef RUNTIME_EVENT_TIMING_WAITS_H
#define RUNTIME_EVENT_TIMING_WAITS_H

#include "runtime/event/step.h"

enum { WAITS_ROOM = 4 * FDR_METADATA_SIZE };

/* The time of the track's last record, or 0. */
static inline uint64_t track_last_ticks(struct track *track)
{
    const struct pool_segment *segment = track->segment;
    return segment == track_stub(track) ? track->finished_ticks : segment->last_ticks;
}

/* Context for these: a step, or the slow path with the track locked. `last` is the time of the
 * track's last record. */

/* After this time, the track's next event has to look for a wait. */
HIDDEN uint64_t waits_deadline(const struct track *track, uint64_t last);

/* Asks the kernel. `usage` is a copy of the thread's, to be stored once the notes are committed.
 * False, once, if the kernel refuses or a filter may. */
HIDDEN bool waits_measure(struct track *track, struct thread_usage *usage, uint64_t last,
                          uint64_t now, struct waits *waits);

static inline bool waits_are_none(const struct waits *waits)
{
    return !(waits->preemptions | waits->blocks | waits->faults | waits->major_faults);
}

/* Takes up to WAITS_ROOM. */
HIDDEN void step_write_waits(struct step *step, const struct waits *waits);

#endif
