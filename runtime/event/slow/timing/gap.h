/* The slow path's part in waits and stalls; timing/gaps.h is the step's. Context: own work. */
#ifndef RUNTIME_EVENT_SLOW_TIMING_GAP_H
#define RUNTIME_EVENT_SLOW_TIMING_GAP_H

#include "runtime/event/timing/waits.h"

struct gap {
    uint64_t start, end;
    struct waits waits;
};

/* Sets the sink's limits, before it is published. */
void gap_configure(struct sink *sink, const struct options *options);

/* The program may be about to set a seccomp filter, which could kill it for a call that we make
 * and it does not. */
int gap_expect_filter(void *unused);

/* Context for these four: with the track locked. */

/* Does shadow_settle(), and finds what the thread did from the track's last record until `now`,
 * when it has an event of function `id`, or 0. */
struct gap gap_measure(struct track *track, uint32_t id, uint64_t now);

/* Notes the gap's part up to that time, and keeps the rest. */
void gap_write(struct track *track, struct gap *gap, uint64_t until);

/* The event that came at `start` is written. */
void gap_end_slow_path(struct track *track, uint64_t start);

/* Tells readers that this thread is running: they take a silent one to be blocked. */
void gap_note_running(struct track *track);

/* The thread is about to leave this track, which is its own, for another stack's. */
void gap_before_parking(struct track *track);

#endif
