#include "runtime/os/lock.h"

#include "fdr/base/futex.h"
#include "runtime/os/attributes.h"
#include "runtime/os/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

/* Another library's fork handler may be waiting for a lock that the other side holds. So neither
 * side waits for ever: at worst the child finds the lock taken, and goes untraced. */
enum { PATIENCE_S = 2, FORK_LOOK_US = 100, FORK_LOOKS = 10000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_changing;
static _Atomic uint32_t forks;
static bool forked_in_a_change;
static THREAD_LOCAL bool is_held, is_forking;

static bool take_by_polling(void)
{
    for (int looks = 0; looks < PATIENCE_S * FORK_LOOKS; looks++, usleep(FORK_LOOK_US))
        if (!pthread_mutex_trylock(&lock))
            return true;
    return false;
}

static bool take_in_time(void)
{
    if (!pthread_mutex_trylock(&lock))
        return true;
    if (futex_is_refused())
        return take_by_polling();
    struct timespec limit = sanitizer_safe_deadline(PATIENCE_S);
    return !pthread_mutex_timedlock(&lock, &limit);
}

static bool take_at_once(void)
{
    if (pthread_mutex_trylock(&lock))
        return false;
    bool is_between_forks = !forks;
    if (!is_between_forks)
        pthread_mutex_unlock(&lock);
    return is_between_forks;
}

static void take_between_forks(void)
{
    for (int looks = 0;; looks++) {
        while (!take_in_time())
            continue;
        if (!forks || is_forking || looks == FORK_LOOKS)
            return;
        pthread_mutex_unlock(&lock);
        usleep(FORK_LOOK_US);
    }
}

int lock_take(enum lock_patience patience)
{
    if (forked_in_a_change)
        return -EDEADLK;
    if (patience == LOCK_WAITS)
        take_between_forks();
    else if (!(patience == LOCK_WAITS_SECONDS ? take_in_time() : take_at_once()))
        return -ETIMEDOUT;
    is_changing = is_held = true;
    return 0;
}

void lock_release(void)
{
    is_changing = is_held = false;
    pthread_mutex_unlock(&lock);
}

bool lock_is_held(void)
{
    return is_held;
}

void lock_before_fork(void)
{
    is_forking = true;
    forks++;
    if (!is_held && take_in_time())
        pthread_mutex_unlock(&lock);
}

void lock_after_fork(void)
{
    is_forking = false;
    forks--;
}

bool lock_reset(void)
{
    forked_in_a_change |= is_changing;
    is_forking = is_changing = false;
    forks = 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return !forked_in_a_change;
}
