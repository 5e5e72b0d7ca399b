/* The tracks of stacks that the calling thread has left, or that another thread ran last. A take
 * gives the track to the calling thread, or returns NULL. Context: own work, with no track locked.
 */
#ifndef RUNTIME_EVENT_STACKS_FIBERS_H
#define RUNTIME_EVENT_STACKS_FIBERS_H

#include "runtime/event/track.h"

/* Takes the parked track whose top frame is the nearest at or above the address, within `reach`,
 * if `accepts` agrees. That is given the distance, and the frame's function. */
typedef bool accepts_top(uintptr_t distance, uint32_t function, const void *context);
struct track *fibers_take_near(uintptr_t address, uintptr_t reach, accepts_top *accepts,
                               const void *context);

/* Takes the track of the stack that has a frame at this address, if that frame tells. */
struct track *fibers_take_at(uintptr_t frame);

/* Takes this one out of all lists, unless it is a fiber that another thread has taken. */
bool fibers_take(struct track *track);

/* Lets other threads take a fiber that this one runs: nothing tells when it stops doing so. */
void fibers_show_running(struct track *track);

/* Parks the track, unless another thread has taken it, or `prepare` returns false. That sets the
 * address of its top mark and the two fields on its top, and runs under the lock: a thread that
 * looks for the track must find it at any time. Returns a track that the caller now has, or NULL:
 * this one, or one that has to make room. */
struct track *fibers_park(struct track *track, bool (*prepare)(struct track *));

/* In a forked child. */
void fibers_forget_all(void);

#endif
