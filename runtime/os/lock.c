#include "runtime/os/lock.h"

#include "runtime/os/own_work.h"
#include "runtime/os/sanitizers.h"
#include "runtime/session/session.h"

#include <errno.h>
#include <unistd.h>

/* Another library's fork handler may be waiting for a lock that the other side holds. So neither
 * side waits for ever: at worst the child finds the lock taken, and goes untraced. */
enum { PATIENCE_S = 2, FORK_LOOK_US = 100 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool working;
static _Atomic uint32_t forks;
static bool spoiled; /* This process was forked in the middle of a change. */

struct call {
    int (*work)(void *);
    void *argument;
    bool gives_up;
};

static bool take_in_time(void)
{
    struct timespec limit = sanitizer_safe_deadline(PATIENCE_S);
    return !pthread_mutex_timedlock(&lock, &limit);
}

static void take_between_forks(void)
{
    uint64_t limit = 0;
    for (;;) {
        pthread_mutex_lock(&lock);
        if (!forks || self.forking)
            return;
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        limit = limit ? limit : now + PATIENCE_S * NS_PER_SECOND;
        if (now >= limit)
            return;
        pthread_mutex_unlock(&lock);
        usleep(FORK_LOOK_US);
    }
}

static int run_locked(void *pointer)
{
    const struct call *call = pointer;
    session_adopt_fork();
    if (spoiled)
        return -EDEADLK;
    if (!call->gives_up)
        take_between_forks();
    else if (!take_in_time())
        return -ETIMEDOUT;
    working = self.in_control = true;
    int result = call->work(call->argument);
    working = self.in_control = false;
    pthread_mutex_unlock(&lock);
    return result;
}

int locked_call(int (*work)(void *), void *argument)
{
    return self.in_control ? work(argument)
                           : own_work(run_locked, &(struct call){work, argument, false});
}

int locked_call_or_give_up(int (*work)(void *), void *argument)
{
    return self.in_control ? -EDEADLK : own_work(run_locked, &(struct call){work, argument, true});
}

void lock_before_fork(void)
{
    self.forking = true;
    forks++;
    if (!self.in_control && take_in_time())
        pthread_mutex_unlock(&lock);
}

void lock_after_fork(void)
{
    self.forking = false;
    forks--;
}

bool lock_reset(void)
{
    spoiled |= working;
    self.forking = working = false;
    forks = 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return !spoiled;
}
