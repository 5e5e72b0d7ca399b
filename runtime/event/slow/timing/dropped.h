/* Names the functions in which a slow call spends its time, though the budget had switched them off
 * when they began. The budget switches them on for a moment, and the thread's next event finds them
 * on its real stack. Context: own work. */
#ifndef RUNTIME_EVENT_SLOW_TIMING_DROPPED_H
#define RUNTIME_EVENT_SLOW_TIMING_DROPPED_H

#include "runtime/event/track.h"

/* Whether some track is in a watched call that has lasted this part of its trigger's time, and has
 * not been searched lately. Each such track is chosen. */
bool dropped_choose_tracks(const struct sink *sink, uint32_t part);

/* Has the chosen tracks search. Every function has been on since just now, but not before
 * `switch_start`. */
void dropped_ask(uint64_t switch_start);

#endif
