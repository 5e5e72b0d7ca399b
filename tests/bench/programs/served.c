/* A process of 4,000 functions, with as many threads as its argument says. For each number on its
 * input it prints nanoseconds: for 0, how late a thread has been at most since the last time; for
 * any other, the mean time of that many calls of hot(). */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SLEEP_NS = 500000, CALLS_AT_A_TIME = 20 };

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define FIFTY(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4)
#define MANY(X, n) FIFTY(X, n##0) FIFTY(X, n##1) FIFTY(X, n##2) FIFTY(X, n##3)
#define THOUSAND(X, n) MANY(X, n##0) MANY(X, n##1) MANY(X, n##2) MANY(X, n##3) MANY(X, n##4)
#define ALL(X) THOUSAND(X, 1) THOUSAND(X, 2) THOUSAND(X, 3) THOUSAND(X, 4)

#define DEFINE(name, n)                              \
    __attribute__((noinline)) void name(void)        \
    {                                                \
        for (volatile int i = (n); i < (n) + 2; i++) \
            continue;                                \
    }
#define DEFINE_NUMBERED(n) DEFINE(function_##n, n)
#define ADDRESS(n) function_##n,

DEFINE(hot, 0)
ALL(DEFINE_NUMBERED)

static void (*const functions[])(void) = {ALL(ADDRESS)};
static atomic_long latest;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *serve(void *unused)
{
    for (long last = now_ns(), next = 0;;) {
        for (int i = 0; i < CALLS_AT_A_TIME; i++)
            functions[next++ % (sizeof functions / sizeof *functions)]();
        nanosleep(&(struct timespec){0, SLEEP_NS}, NULL);
        long now = now_ns(), late = now - last - SLEEP_NS;
        for (long seen = latest;
             late > seen && !atomic_compare_exchange_weak(&latest, &seen, late);)
            continue;
        last = now;
    }
    return unused;
}

int main(int argc, char **argv)
{
    char line[32];
    pthread_t thread;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--)
        pthread_create(&thread, NULL, serve, NULL);
    while (fgets(line, sizeof line, stdin)) {
        long calls = strtol(line, NULL, 10), start = now_ns();
        for (long i = 0; i < calls; i++)
            hot();
        printf("%f\n", calls ? (double)(now_ns() - start) / (double)calls
                             : (double)atomic_exchange(&latest, 0));
        fflush(stdout);
    }
}
