/* Finds the stack that an event is on, and so its track, however the thread got there.
 * docs/guarantees.md has the rules. */
#ifndef RUNTIME_EVENT_STACKS_SWITCH_H
#define RUNTIME_EVENT_STACKS_SWITCH_H

#include "runtime/event/slow/slow.h"

/* Context for these: own work, on a thread that has its home track. */

/* Makes that track the current one. NULL without memory, and for an event that only ends calls on
 * a stack that has no track. */
struct track *switch_to_stack(const struct event *event);

/* Leaves the thread without a current track. */
void switch_away(void);

/* Context: the slow path, with the track locked, before an event at `key`. */
void switch_settle(struct track *track, uint64_t key);

#endif
