/* One program holds many scenarios, and its first argument names the one to run. Build it with
 * -fno-optimize-sibling-calls, so that the calls in the source are the calls in the trace. */
#ifndef SCENARIO_H
#define SCENARIO_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../../fdr/base/older_hosts.h"

#include <errno.h>
#include <luge.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
#define _Fork() ((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
#define _SC_MINSIGSTKSZ _SC_THREAD_STACK_MIN
#endif

/* Not inlined, nor optimized together with its callers. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

#ifdef __cplusplus
#define TRACED extern "C" OPAQUE
#else
#define TRACED OPAQUE
#endif

#define UNTRACED LUGE_NO_TRACE __attribute__((unused)) static
#define KEEP() __asm__ volatile("" ::: "memory")
#define REPEAT(times) for (long left_ = (times); left_ > 0; left_--)
#define COUNT(counter) __atomic_add_fetch(&(counter), 1, __ATOMIC_SEQ_CST)
#define READ(shared) __atomic_load_n(&(shared), __ATOMIC_SEQ_CST)

/* Hides a constant argument, for which clang would make a copy of the function. */
#define UNKNOWN(value)                                  \
    ({                                                  \
        __typeof__(&*(value)) volatile hidden_ = value; \
        hidden_;                                        \
    })

#define LEAF(name)         \
    TRACED void name(void) \
    {                      \
        KEEP();            \
    }

#define EXPECT(condition)                                                      \
    do {                                                                       \
        if (!(condition)) {                                                    \
            dprintf(2, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            _exit(99);                                                         \
        }                                                                      \
    } while (0)

/* For the test to read as Trace.told[name]. */
#define TELL(name, number) dprintf(1, "%s=%ld\n", name, (long)(number))

static void (*chosen_scenario)(void);
static char **command_line;

/* The words after the scenario's name; `argument` is the first of them, or "". */
static char **arguments;
static const char *argument;

#define SCENARIO(name)                                                             \
    UNTRACED void scenario_##name(void);                                           \
    __attribute__((constructor)) UNTRACED void offer_##name(int argc, char **argv) \
    {                                                                              \
        if (argc > 1 && !strcmp(argv[1], #name))                                   \
            chosen_scenario = scenario_##name;                                     \
    }                                                                              \
    UNTRACED void scenario_##name(void)

UNTRACED bool given(const char *word)
{
    for (char **each = arguments; *each; each++)
        if (!strcmp(*each, word))
            return true;
    return false;
}

UNTRACED long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Sizes are in KiB. getrusage() would give the peak of the test runner, which exec keeps. */
UNTRACED long status_of(const char *name)
{
    char line[256];
    FILE *file = fopen("/proc/self/status", "r");
    do
        EXPECT(file && fgets(line, sizeof line, file));
    while (strncmp(line, name, strlen(name)) != 0);
    fclose(file);
    return strtol(line + strlen(name), NULL, 10);
}

UNTRACED void await(pid_t child)
{
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    EXPECT(status == 0);
}

UNTRACED pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, run, NULL));
    return thread;
}

/* Threads that repeat one step until stop_workers(). Each has made one when this returns. */
static struct {
    pthread_t threads[8];
    int count, stopping;
    sem_t started;
    void (*step)(void);
} workers;

UNTRACED void *run_worker(void *unused)
{
    workers.step();
    sem_post(&workers.started);
    while (!READ(workers.stopping))
        workers.step();
    return unused;
}

UNTRACED void start_workers(int count, void (*step)(void))
{
    workers.step = step;
    workers.stopping = 0;
    sem_init(&workers.started, 0, 0);
    for (workers.count = 0; workers.count < count; workers.count++)
        workers.threads[workers.count] = start_thread(run_worker);
    REPEAT(count)
        sem_wait(&workers.started);
}

UNTRACED void stop_workers(void)
{
    COUNT(workers.stopping);
    while (workers.count)
        pthread_join(workers.threads[--workers.count], NULL);
}

/* Starts the threads, and then waits for them all. */
UNTRACED void run_threads(int count, void *(*run)(void *))
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(run);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

LUGE_NO_TRACE int main(int argc, char **argv)
{
    EXPECT(chosen_scenario);
    command_line = argv;
    arguments = argv + 2;
    argument = argc > 2 ? argv[2] : "";
    chosen_scenario();
    return 0;
}

#endif
