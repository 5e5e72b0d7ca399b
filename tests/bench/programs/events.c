/* Small things in loops. Those that time themselves print nanoseconds. */
#include "tests/programs/runtime/scenario.h"

#include "ticks.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <xray/xray_log_interface.h>

enum { BATCH = 100000, BATCHES = 30 };

LEAF(work)

UNTRACED void read_the_clock(void)
{
    REPEAT(2L * BATCH)
        __asm__ volatile("" ::"r"(ticks_of_counter()));
}

UNTRACED void call(void)
{
    REPEAT(BATCH)
        work();
}

static void (*timed_batch)(void);

/* A run's mean, since a recorder's costs come in bursts. */
UNTRACED void *run_batches(void *unused)
{
    REPEAT(BATCHES)
        timed_batch();
    return unused;
}

/* A batch is BATCH calls or scopes, of two events each. The argument is a number of threads. Two
 * runs go once round the default ring, which pays for first touches of its memory. */
UNTRACED void time_events(void (*batch)(void))
{
    timed_batch = batch;
    REPEAT(given("cold") ? 0 : 2)
        run_threads(atoi(argument), run_batches);
    long start = now_ns();
    run_threads(atoi(argument), run_batches);
    printf("%f\n", (double)(now_ns() - start) / (2.0 * BATCH * BATCHES));
}

SCENARIO(clock)
{
    time_events(read_the_clock);
}

SCENARIO(calls)
{
    time_events(call);
}

/* For tracers that take microseconds. */
SCENARIO(few_calls)
{
    long start = now_ns();
    call();
    printf("%f\n", (double)(now_ns() - start) / (2.0 * BATCH));
}

TRACED void jump_to_work(void)
{
    __attribute__((musttail)) return work();
}

UNTRACED void jump(void)
{
    REPEAT(BATCH / 2)
        jump_to_work();
}

SCENARIO(tail_calls)
{
    time_events(jump);
}

UNTRACED void do_nothing(int32_t id, XRayEntryType kind) {}

/* The scenarios below need a runtime, which the other builds of this program lack. */
#pragma weak luge_scope_begin_
#pragma weak luge_scope_close_
#pragma weak __xray_set_handler
#pragma weak __xray_patch
#pragma weak __xray_unpatch
#pragma weak __xray_log_init_mode
#pragma weak luge_begin
#pragma weak luge_end
#pragma weak luge_recording_
#pragma weak luge_on
#pragma weak luge_off
#pragma weak luge_snapshot

SCENARIO(fdr)
{
    EXPECT(__xray_log_init_mode("xray-fdr", "") == XRAY_LOG_INITIALIZED);
    EXPECT(__xray_patch() == SUCCESS);
    time_events(call);
}

SCENARIO(handler)
{
    EXPECT(__xray_set_handler(do_nothing) && __xray_patch() == SUCCESS);
    time_events(call);
}

UNTRACED void scope(void)
{
    REPEAT(BATCH) {
        LUGE_SCOPE("request", "GET /index.html");
    }
}

SCENARIO(scopes)
{
    time_events(scope);
}

TRACED long add(long a, long b)
{
    KEEP();
    return a + b;
}

TRACED void take_text(const char *text)
{
    __asm__ volatile("" ::"r"(text));
}

static const char *text = "a text of just thirty-two bytes.";
static volatile long sum;

UNTRACED void call_with_numbers(void)
{
    REPEAT(BATCH)
        sum = add(left_, left_);
}

UNTRACED void call_with_text(void)
{
    REPEAT(given("mapped") ? BATCH / 20 : BATCH)
        take_text(text);
}

TRACED void lock_alone(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    REPEAT(BATCH) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

SCENARIO(numbers)
{
    time_events(call_with_numbers);
}

/* With "mapped" it makes a twentieth of the calls. */
SCENARIO(texts)
{
    if (given("mapped"))
        text = strcpy(malloc(1 << 20), text);
    time_events(call_with_text);
}

SCENARIO(locks)
{
    time_events(lock_alone);
}

UNTRACED void time_toggling(void (*off_and_on)(void))
{
    off_and_on();
    long start = now_ns();
    REPEAT(20)
        off_and_on();
    printf("%f\n", (double)(now_ns() - start) / 40);
}

UNTRACED void toggle_natively(void)
{
    EXPECT(luge_off(NULL) > 0 && luge_on(NULL) > 0);
}

UNTRACED void toggle_as_xray(void)
{
    EXPECT(__xray_unpatch() == SUCCESS && __xray_patch() == SUCCESS);
}

SCENARIO(toggle)
{
    time_toggling(given("xray") ? toggle_as_xray : toggle_natively);
}

static long longest_pause_ns;

/* Counts only time that the kernel did not give to another thread, or it would measure the load. */
UNTRACED void call_and_watch(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    long start = now_ns();
    REPEAT(1000)
        work();
    long pause = now_ns() - start;
    getrusage(RUSAGE_THREAD, &after);
    if (after.ru_nivcsw == before.ru_nivcsw && pause > longest_pause_ns)
        longest_pause_ns = pause;
}

/* Prints the time for a snapshot of a full ring, and a traced thread's longest pause meanwhile. */
SCENARIO(snapshot)
{
    start_workers(1, call_and_watch);
    usleep(300000);
    __atomic_store_n(&longest_pause_ns, 0, __ATOMIC_SEQ_CST);
    long start = now_ns();
    EXPECT(luge_snapshot("snapshot.xray", 0) == 0);
    printf("%ld %ld\n", now_ns() - start, READ(longest_pause_ns));
    stop_workers();
}

SCENARIO(nothing) {}

UNTRACED void *call_a_little(void *unused)
{
    REPEAT(1000)
        work();
    return unused;
}

SCENARIO(threads)
{
    run_threads(atoi(argument), call_a_little);
}

SCENARIO(events)
{
    REPEAT(atol(argument) / 2)
        work();
}

SCENARIO(libraries)
{
    for (int i = 0; i < atoi(argument); i++) {
        char path[32];
        snprintf(path, sizeof path, "./lib%d.so", i);
        EXPECT(dlopen(path, RTLD_NOW));
    }
}

/* The time from a fork to the reaping of its child, which makes one call. */
SCENARIO(forks)
{
    enum { FORKS = 300 };
    long start = now_ns();
    REPEAT(FORKS) {
        if (!fork()) {
            work();
            _exit(0);
        }
        wait(NULL);
    }
    printf("%ld\n", (now_ns() - start) / FORKS);
}

SCENARIO(rests)
{
    work();
    getchar();
}
