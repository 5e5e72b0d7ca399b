/* Saves the calls that take longer than a trigger allows. */
#ifndef RUNTIME_EVENT_TRIGGER_H
#define RUNTIME_EVENT_TRIGGER_H

#include "runtime/session/session.h"

/* Context: the control lock. */
void trigger_start(const struct session *session);

/* Context for these: the slow path, with the track locked. */

/* The start of its outermost watched call, or 0. */
uint64_t trigger_watched_since(const struct track *track);
/* Tells of a call that has ended. If it was slow, saving it is left to the watcher thread. */
void trigger_check(struct track *track, const struct frame *frame, uint64_t end);

/* Context: the watcher thread. */
void trigger_save_pending(void);

#endif
