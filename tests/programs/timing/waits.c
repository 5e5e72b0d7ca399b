/* Calls with a known reason for their length. Each tells the CPU time that the kernel gave it. */
#include "../runtime/scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { MS = 1000000, PAGES = 4000 };

UNTRACED long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

UNTRACED void use_cpu(long ns)
{
    for (long end = cpu_ns() + ns; cpu_ns() < end;)
        continue;
}

#define MEASURED(call)                   \
    do {                                 \
        long before_ = cpu_ns();         \
        call();                          \
        TELL(#call, cpu_ns() - before_); \
    } while (0)

LEAF(tiny)

TRACED void sleeps(void)
{
    usleep(40000);
}

TRACED void spins(void)
{
    use_cpu(40L * MS);
}

TRACED void nap(void)
{
    usleep(2000);
}

TRACED void mixes(void)
{
    REPEAT(10) {
        nap();
        use_cpu(2L * MS);
        REPEAT(3000)
            tiny();
    }
}

TRACED void touches(void)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
}

TRACED void calls_much(void)
{
    REPEAT(500000)
        tiny();
}

SCENARIO(kinds)
{
    tiny();
    MEASURED(sleeps);
    MEASURED(spins);
    MEASURED(mixes);
    MEASURED(touches);
    MEASURED(calls_much);
}

UNTRACED void hog(void) {}

SCENARIO(shares_a_cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    EXPECT(!sched_setaffinity(0, sizeof one, &one));
    start_workers(3, hog);
    tiny();
    MEASURED(spins);
    stop_workers();
}

static sem_t turns[2];

TRACED void pass(int own)
{
    sem_post(&turns[!own]);
    sem_wait(&turns[own]);
}

TRACED void passes_often(void)
{
    REPEAT(20000)
        pass(0);
}

UNTRACED void *pass_back(void *unused)
{
    for (sem_wait(&turns[1]);;)
        pass(1);
    return unused;
}

/* Its waits take a few microseconds each. */
SCENARIO(takes_turns)
{
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    start_thread(pass_back);
    tiny();
    MEASURED(passes_often);
}

static sem_t woken;
static int waiting;

TRACED void waits_for_main(void)
{
    COUNT(waiting);
    sem_wait(&woken);
}

UNTRACED void *wait_once(void *unused)
{
    waits_for_main();
    return unused;
}

/* So many that they lose their chunks while they sleep. */
SCENARIO(sleeps_in_a_crowd)
{
    enum { THREADS = 300 };
    static pthread_t threads[THREADS];
    sem_init(&woken, 0, 0);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(wait_once);
    while (READ(waiting) < THREADS)
        usleep(1000);
    usleep(100000);
    REPEAT(20000)
        tiny();
    REPEAT(THREADS)
        sem_post(&woken);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static ucontext_t scheduler, fiber;

TRACED void in_fiber(void)
{
    use_cpu(10L * MS);
    swapcontext(&fiber, &scheduler);
}

SCENARIO(parks)
{
    static char stack[1 << 18];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&scheduler, &fiber);
    spins();
    swapcontext(&scheduler, &fiber);
}

TRACED void spins_and_exits(void)
{
    use_cpu(40L * MS);
    exit(0);
}

SCENARIO(exits_while_running)
{
    spins_and_exits();
}

/* Where there is another CPU. */
UNTRACED OPAQUE void leave_this_cpu(void)
{
    static cpu_set_t allowed;
    EXPECT(CPU_COUNT(&allowed) || !sched_getaffinity(0, sizeof allowed, &allowed));
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
    usleep(10000);
}

/* A tail call, in a build that has them. */
TRACED void moves(void)
{
    leave_this_cpu();
}

TRACED void naps_often(void)
{
    REPEAT(150) {
        nap();
        /* The next entry leaves a record of the new CPU, which stays. */
        if (left_ == 60)
            moves();
    }
}

SCENARIO(naps)
{
    naps_often();
}

SCENARIO(sets_a_filter)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    nap();
    EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, steps}));
    nap();
}
