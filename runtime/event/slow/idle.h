/* Takes the chunks of this process's idle threads and suspended fibers, so that the pool's use
 * follows the events and not the number of tracks. */
#ifndef RUNTIME_EVENT_SLOW_IDLE_H
#define RUNTIME_EVENT_SLOW_IDLE_H

#include "runtime/event/track.h"

/* Seals some. With `is_urgent`, any track will do that is not in the middle of an event. Context:
 * the slow path, with the asking track locked. */
void idle_free_chunks(struct sink *sink, bool is_urgent);

#endif
