/* Programs for the clock, and for slow calls that must be saved as they were. */
#include "../runtime/scenario.h"

#include <dlfcn.h>
#include <link.h>

LEAF(tiny)

TRACED void nap(void)
{
    usleep(20000);
    KEEP();
}

/* To Luge, lowering what it adds to the counter is the same as the counter stepping back. The
 * argument is that variable's place in the library. */
SCENARIO(steps_back)
{
    Dl_info library;
    EXPECT(dladdr(dlsym(RTLD_DEFAULT, "luge_stop"), &library));
    long *correction = (long *)((char *)library.dli_fbase + atol(argument)), start = now_ns();
    long step = given("far") ? (long)luge_now() : 20000000;
    nap();
    *correction -= step;
    luge_mark("the lean step reads the real counter, so this event finds the step", NULL);
    nap();
    REPEAT(1000)
        tiny();
    nap();
    TELL("ns", now_ns() - start);
    EXPECT(!luge_snapshot("snapshot.xray", 0));
}

SCENARIO(naps)
{
    long start = now_ns();
    nap();
    TELL("ns", now_ns() - start);
}

TRACED void culprit(void)
{
    nap();
    nap();
}

TRACED void flood(void)
{
    REPEAT(400000)
        tiny();
}

TRACED void request(void)
{
    culprit();
    flood();
    flood();
}

TRACED void serve(void)
{
    flood();
    request();
    KEEP();
}

SCENARIO(outgrows_the_ring)
{
    serve();
}

TRACED void batch(void)
{
    REPEAT(200)
        tiny();
}

TRACED void *keep_busy(void *unused)
{
    sem_post(&workers.started);
    while (!READ(workers.stopping))
        batch();
    return unused;
}

TRACED void slow(void)
{
    usleep(3000);
    KEEP();
}

SCENARIO(slow_among_busy_threads)
{
    pthread_t threads[] = {start_thread(keep_busy), start_thread(keep_busy),
                           start_thread(keep_busy)};
    REPEAT(3)
        sem_wait(&workers.started);
    for (int number = 1; number <= 20; number++) {
        char saved[32];
        snprintf(saved, sizeof saved, "luge.slow-%d.xray", number);
        usleep(10000);
        slow();
        /* The ring can hold only so much for a disk that falls behind. */
        while (access(saved, F_OK))
            usleep(1000);
    }
    COUNT(workers.stopping);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* It has a copy with sleds, which nothing calls. */
__attribute__((always_inline, used)) static inline void inlined(void)
{
    tiny();
}

SCENARIO(calls_an_inlined_function)
{
    inlined();
    TELL("pid", getpid());
    getchar();
}
