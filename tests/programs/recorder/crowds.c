/* One busy thread among very many idle threads or suspended fibers. */
#include "../runtime/scenario.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_SIZE = 16 << 10 };

LEAF(work)
LEAF(hello)

static long greetings;
static ucontext_t scheduler, *running;

TRACED void rest(void)
{
    REPEAT(greetings)
        hello();
    if (running)
        swapcontext(running, &scheduler);
    sem_post(&workers.started);
    pause();
}

UNTRACED void *run_idle(void *unused)
{
    rest();
    return unused;
}

UNTRACED void start_idle_threads(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    sem_init(&workers.started, 0, 0);
    REPEAT(count) {
        EXPECT(!pthread_create(&(pthread_t){0}, &small, run_idle, NULL));
        sem_wait(&workers.started);
    }
}

UNTRACED void suspend_fibers(long count)
{
    ucontext_t fiber;
    char *stack = mmap(NULL, (count + 1) * STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(stack != MAP_FAILED && !getcontext(running = &fiber));
    for (; count--; stack += STACK_SIZE) {
        fiber.uc_stack = (stack_t){stack, 0, STACK_SIZE};
        makecontext(&fiber, rest, 0);
        swapcontext(&scheduler, &fiber);
    }
    running = NULL;
}

/* Takes how many others there are, the calls of each, and the busy thread's calls. */
SCENARIO(floods)
{
    greetings = atol(arguments[1]);
    if (given("fibers"))
        suspend_fibers(atol(argument));
    else
        start_idle_threads(atol(argument));
    REPEAT(atol(arguments[2]))
        work();
    _exit(0);
}

TRACED void round_of(long calls)
{
    REPEAT(calls)
        work();
    usleep(100);
    hello();
}

UNTRACED void *work_in_rounds(void *unused)
{
    for (long i = 0; i < 40; i++)
        round_of(i % 5 * 20);
    return unused;
}

/* They lose their chunks to each other all the time, also inside open calls. */
SCENARIO(takes_turns)
{
    run_threads(atoi(argument), work_in_rounds);
}
