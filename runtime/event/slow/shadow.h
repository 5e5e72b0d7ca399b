/* Brings a shadow stack into line with the real one. Context: the slow path, with the track
 * locked. */
#ifndef RUNTIME_EVENT_SLOW_SHADOW_H
#define RUNTIME_EVENT_SLOW_SHADOW_H

#include "runtime/event/track.h"

/* Takes the track over from events that a signal interrupted, and writes what it owes from a time
 * without a chunk. Comes first on every slow path. */
void shadow_settle(struct track *track);

/* Ends the frames above `depth`, marking them as abandoned. */
void shadow_abandon(struct track *track, uint32_t depth);

/* The depth that is left when the frames at `key` and deeper are gone. */
uint32_t shadow_depth_above(const struct track *track, uint64_t key);

/* The same for an event that happens at `key` now, which may be on an alternate signal stack. */
uint32_t shadow_depth_at_event(struct track *track, uint64_t key);

#endif
