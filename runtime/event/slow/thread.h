/* Which track a thread's events go to, from its first event to its end. */
#ifndef RUNTIME_EVENT_SLOW_THREAD_H
#define RUNTIME_EVENT_SLOW_THREAD_H

#include "runtime/event/track.h"

struct event;

/* Context: once, on the thread that loads the library. */
void threads_start(void);

/* Sets self.cpu, and arranges for the thread's end to be seen. Async-signal-safe. */
void thread_meet(void);

/* Context for these: own work. */

/* The track that the event goes to, or NULL; see switch_to_stack(). */
struct track *thread_track(const struct event *event);

/* Ends its open calls as abandoned, and frees it. It must be this thread's. */
void thread_release(struct track *track);

bool thread_is_vfork_child(void);

/* With the lock that a fork takes. */
void threads_before_fork(void);

/* In a forked child, where only the calling thread is left. */
void threads_forget_all(void);

#endif
