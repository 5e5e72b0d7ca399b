/* The control lock. It guards modules, choices and the life of sessions. Its holder may call
 * malloc() and the loader, so no event waits for it. docs/protocol.md has the order of all locks.
 * Context: with signals blocked. */
#ifndef RUNTIME_OS_LOCK_H
#define RUNTIME_OS_LOCK_H

#include <stdbool.h>

enum lock_patience { LOCK_WAITS, LOCK_WAITS_SECONDS, LOCK_DOES_NOT_WAIT };

/* Returns 0; -ETIMEDOUT; or -EDEADLK in a process that was forked in the middle of a change. */
int lock_take(enum lock_patience patience);
void lock_release(void);

/* By this thread. */
bool lock_is_held(void);

/* Between these, no other thread starts a change, so that fork() does not copy half of one. */
void lock_before_fork(void);
void lock_after_fork(void);

/* In a forked child, whose parent's other threads are gone. False if one was making a change. */
bool lock_reset(void);

#endif
