/* Notices the calls that take longer than a trigger allows. */
#ifndef RUNTIME_EVENT_SLOW_TRIGGER_H
#define RUNTIME_EVENT_SLOW_TRIGGER_H

#include "fdr/pool/log/save.h"
#include "runtime/event/track.h"

/* Context for these: as a sink goes into use, or out of it. */
void trigger_arm(struct sink *sink, const struct options *options);
void trigger_disarm(void);

/* Context: any. */
static inline bool trigger_is_armed(void)
{
    return PEEK(process.trigger_ticks) != UINT64_MAX;
}

/* Context for these: the slow path, with the track locked. */

/* From when on a trigger may want the track's records; or 0. */
uint64_t trigger_watched_since(const struct track *track);

/* Whether a watched call has begun since this was last asked, and is still open. */
bool trigger_has_new_call(struct track *track);

/* Tells of a call that has ended. If it was slow, saving it is left to the recorder. */
void trigger_check(struct track *track, const struct frame *frame, uint64_t end,
                   enum child_end how);

#endif
