/* Gives a track room to write. Context: the slow path, with the track locked. */
#ifndef RUNTIME_EVENT_SLOW_SEGMENT_H
#define RUNTIME_EVENT_SLOW_SEGMENT_H

#include "runtime/event/step.h"

/* Readies a step that writes `size` bytes now. Where that takes a new segment, it starts at
 * `logged_depth`. False if there is no chunk, and then the track is starved. */
bool segment_reserve(struct track *track, uint32_t size, struct step *step);

/* Notices a counter that has stepped back. Comes before the slow path reads the clock. */
void segment_check_clock(const struct track *track);

/* The most that a payload may keep. */
uint32_t segment_payload_limit(const struct track *track);

/* Freezes the segment, if there is one; the track keeps its chunk. */
void segment_finish(struct track *track);

/* Gives the chunk back while the track is idle, or as it ends; its open calls stay open. */
void segment_pause(struct track *track, enum seal_reason reason);

/* Ends the frames above `depth` of a starved track. Their exits are written once it has a chunk. */
void segment_owe_exits(struct track *track, uint32_t depth);

#endif
