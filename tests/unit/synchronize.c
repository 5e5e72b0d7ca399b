/* live_synchronize() on hosts that refuse some or all of membarrier(). */
#include "fdr/base/clock.h"
#include "patcher/live.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PLAIN = MEMBARRIER_CMD_PRIVATE_EXPEDITED,
    SYNC_CORE = MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
};

long __real_syscall(long number, ...);

static int supported, registered, done;

/* The number that registers a command is twice the command's. */
long __wrap_syscall(long number, long first, long second)
{
    if (number != SYS_membarrier)
        return __real_syscall(number, first, second);
    int command = (int)first;
    if (command & 2 * supported) {
        registered |= command / 2;
        return 0;
    }
    done |= command & registered;
    errno = command & supported ? EPERM : EINVAL;
    return command & registered ? 0 : -1;
}

START_TEST(the_strongest_command_is_used)
{
    supported = PLAIN | SYNC_CORE;
    live_synchronize();
    ck_assert_int_eq(done, SYNC_CORE);
}

START_TEST(without_it_threads_are_still_interrupted)
{
    supported = PLAIN;
    live_synchronize();
    ck_assert_int_eq(done, PLAIN);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

START_TEST(without_any_it_waits_for_the_timer)
{
    struct timespec tick;
    ck_assert(!clock_getres(CLOCK_MONOTONIC_COARSE, &tick));
    ck_assert(!pthread_create(&(pthread_t){0}, NULL, idle, NULL));
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    live_synchronize();
    ck_assert_uint_ge(clock_ns(CLOCK_MONOTONIC) - start, 2 * (uint64_t)tick.tv_nsec);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_strongest_command_is_used);
    tcase_add_test(tests, without_it_threads_are_still_interrupted);
    tcase_add_test(tests, without_any_it_waits_for_the_timer);
}
