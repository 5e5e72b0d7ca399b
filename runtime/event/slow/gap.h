/* The slow path's part in waits and stalls; timing/gaps.h is the step's. Context: own work. */
#ifndef RUNTIME_EVENT_SLOW_GAP_H
#define RUNTIME_EVENT_SLOW_GAP_H

#include "runtime/event/track.h"

/* Sets the sink's limits, before it is published. */
void gap_configure(struct sink *sink, const struct options *options);

/* Context for these three: with the track locked. */

/* Does shadow_settle(), and notes what the thread did from the track's last record until `now`,
 * when it has an event of function `id`, or 0. */
void gap_note(struct track *track, uint32_t id, uint64_t now);

/* The event that came at `start` is written. */
void gap_end_slow_path(struct track *track, uint64_t start);

/* Tells readers that this thread is running: they take a silent one to be blocked. */
void gap_note_running(struct track *track);

/* The thread is about to leave this track, which is its own, for another stack's. */
void gap_before_parking(struct track *track);

#endif
