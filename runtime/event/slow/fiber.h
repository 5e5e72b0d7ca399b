/* Gives each fiber that swapcontext() runs a track of its own. */
#ifndef RUNTIME_EVENT_SLOW_FIBER_H
#define RUNTIME_EVENT_SLOW_FIBER_H

#include "runtime/event/track.h"

/* What a suspended fiber keeps on its own stack. */
struct parked {
    struct track *track;
    uint32_t times_freed;
    uint32_t level;
    bool on_fiber;
};

/* Context: a thread of the program, on either side of the switch. */
struct parked fiber_suspend(void);
void fiber_resume(struct parked parked);

/* Takes a parked track, unless another thread is first. */
bool fiber_take(struct track *track);

/* Context: the slow path. A track for a fiber that has none; NULL without memory. */
struct track *fiber_track(void);
/* For any track that is being freed. */
void fiber_forget(struct track *track);

#endif
