/* usage: phases THREADS PHASES CALLS
 * Each phase calls ten other short functions, of a thousand. */
#include <pthread.h>
#include <stdlib.h>

/* clang-format off */
#define TEN(make, n) \
    make(n##0) make(n##1) make(n##2) make(n##3) make(n##4) \
    make(n##5) make(n##6) make(n##7) make(n##8) make(n##9)
#define HUNDRED(make, n) \
    TEN(make, n##0) TEN(make, n##1) TEN(make, n##2) TEN(make, n##3) TEN(make, n##4) \
    TEN(make, n##5) TEN(make, n##6) TEN(make, n##7) TEN(make, n##8) TEN(make, n##9)
#define THOUSAND(make) \
    HUNDRED(make, 10) HUNDRED(make, 11) HUNDRED(make, 12) HUNDRED(make, 13) HUNDRED(make, 14) \
    HUNDRED(make, 15) HUNDRED(make, 16) HUNDRED(make, 17) HUNDRED(make, 18) HUNDRED(make, 19)
/* clang-format on */

static _Thread_local volatile long sum;

#define DEFINE(n)                                        \
    __attribute__((noinline)) static void add##n(long x) \
    {                                                    \
        for (int i = 0; i < 4; i++)                      \
            sum += x * (n);                              \
    }
#define LIST(n) add##n,

THOUSAND(DEFINE)
static void (*const functions[])(long) = {THOUSAND(LIST)};

static long phases, rounds;

static void *work(void *unused)
{
    for (long phase = 0; phase < phases; phase++)
        for (long round = 0; round < rounds; round++)
            for (int i = 0; i < 10; i++)
                functions[phase % 100 * 10 + i](round);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    long count = strtol(argv[1], NULL, 10);
    pthread_t threads[count];
    phases = strtol(argv[2], NULL, 10);
    rounds = strtol(argv[3], NULL, 10) / count / phases / 10;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
