/* Finds on a thread's real stack the open calls that began while their functions were off, and
 * records them as calls that began earlier. Context: own work, with the track locked. */
#ifndef RUNTIME_EVENT_SLOW_MISSED_CALLS_H
#define RUNTIME_EVENT_SLOW_MISSED_CALLS_H

#include "runtime/event/slow/timing/gap.h"

/* Has the track search, at one of its next `tries` events. The functions have been on since
 * `on_since`, but were not before `switch_start`. */
void missed_calls_ask(struct track *track, uint64_t switch_start, uint64_t on_since, uint8_t tries);

/* For an event of function `id`, whose own call counts if the event ends it. Comes before the gap
 * is written. */
void missed_calls_search(struct track *track, uint32_t id, uintptr_t frame, bool is_end,
                         struct gap *gap);

#endif
