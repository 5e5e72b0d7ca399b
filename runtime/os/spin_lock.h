/* A lock that an event may wait for. Its holder has signals blocked, and calls neither malloc() nor
 * the loader. */
#ifndef RUNTIME_OS_SPIN_LOCK_H
#define RUNTIME_OS_SPIN_LOCK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef _Atomic bool spin_lock;

static inline bool spin_try(spin_lock *lock)
{
    return !atomic_exchange(lock, true);
}

static inline void spin_take(spin_lock *lock)
{
    while (!spin_try(lock))
        sched_yield();
}

static inline void spin_release(spin_lock *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

#endif
