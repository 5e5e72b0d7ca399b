/* Notices the calls that take longer than a trigger allows. Context: the slow path, with the track
 * locked. */
#ifndef RUNTIME_EVENT_SLOW_TRIGGER_H
#define RUNTIME_EVENT_SLOW_TRIGGER_H

#include "runtime/event/track.h"

/* From when on a trigger may want the track's records; or 0. */
uint64_t trigger_watched_since(const struct track *track);

/* Tells of a call that has ended. If it was slow, saving it is left to the recorder. */
void trigger_check(struct track *track, const struct frame *frame, uint64_t end);

#endif
