/* Names the functions in which a slow call spends its time, though the budget had switched them off
 * when they began. The budget switches them on for a moment, and the thread's next event finds them
 * on its real stack. Context: own work. */
#ifndef RUNTIME_EVENT_SLOW_TIMING_DROPPED_H
#define RUNTIME_EVENT_SLOW_TIMING_DROPPED_H

#include "runtime/event/slow/timing/gap.h"

/* Whether some track is in a watched call that has lasted this part of its trigger's time, and has
 * not been searched lately. Each such track is chosen. */
bool dropped_choose_tracks(const struct sink *sink, uint32_t part);

/* Has the chosen tracks search. Every function has been on since just now, but not before
 * `switch_start`. */
void dropped_ask(uint64_t switch_start);

/* For an event of function `id`, whose own call counts if the event ends it. Context: with the
 * track locked, before the gap is written. */
void dropped_search(struct track *track, uint32_t id, uintptr_t frame, bool is_end,
                    struct gap *gap);

#endif
