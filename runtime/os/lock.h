/* The control lock. It guards modules, choices, scope names and the life of sessions; no event
 * takes it. Order: the loader's dlopen lock, this one, the loader's list lock, a track's. */
#ifndef RUNTIME_OS_LOCK_H
#define RUNTIME_OS_LOCK_H

#include <stdbool.h>

/* own_work(), with the lock held. May be nested. */
int locked_call(int (*work)(void *), void *argument);

/* The same for exit(), which must not hang: gives -ETIMEDOUT after some seconds. */
int locked_call_or_give_up(int (*work)(void *), void *argument);

/* Between these, no other thread starts a change, so that fork() does not copy half of one. */
void lock_before_fork(void);
void lock_after_fork(void);

/* In a forked child, whose parent's other threads are gone. False if one was making a change. */
bool lock_reset(void);

#endif
