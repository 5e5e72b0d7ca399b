/* The slow path's part in timing/fast.h. Context: own work.
 */
#ifndef RUNTIME_EVENT_SLOW_TIMING_UNTIMED_H
#define RUNTIME_EVENT_SLOW_TIMING_UNTIMED_H

#include "runtime/event/track.h"

/* Gives a sink that is not yet published its tables. Without memory, every function stays timed. */
void untimed_open(struct sink *sink);
void untimed_close(struct sink *sink);

/* Whether the function is not known to need the clock. */
bool untimed_is_possible(const struct sink *sink, uint32_t id);

/* False if it is not possible. */
bool untimed_begin(struct sink *sink, uint32_t id);

/* The track's records are about to go on after a stall of this length, with an event of function
 * `id`, or 0. Context: also with the track locked. */
void untimed_explain_stall(struct track *track, uint32_t id, uint64_t stall, uint64_t now);

#endif
