/* Traced signal handlers. */
#include "scenario.h"

#include <execinfo.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { STACK_SIZE = 1 << 17 };

static long ticks, tocks, calls;
static sigjmp_buf back;

/* AMD's clock moves every 10 ns, so an empty call may take no time and go to `min-duration=1ns`. */
#ifdef __x86_64__
#undef LEAF
#define LEAF(name)                                                   \
    TRACED void name(void)                                           \
    {                                                                \
        __asm__ volatile("rdtsc; rdtsc" ::: "rax", "rdx", "memory"); \
    }
#endif

LEAF(work)
LEAF(tick_body)
LEAF(landed)

TRACED void on_tick(int number)
{
    COUNT(ticks);
    tick_body();
}

TRACED void on_tock(int number)
{
    COUNT(tocks);
    raise(SIGUSR2);
}

TRACED void on_tick_jump(int number)
{
    COUNT(ticks);
    tick_body();
    siglongjmp(back, 1);
}

UNTRACED void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

/* Runs `body` on the usual stack, with an alternate one "below" or "above" it if so asked. */
UNTRACED void with_signal_stack(void (*body)(void))
{
    static char below[STACK_SIZE];
    char above[STACK_SIZE];
    stack_t stack = {.ss_sp = given("above") ? above : below, .ss_size = STACK_SIZE};
    if (given("above") || given("below"))
        EXPECT(!sigaltstack(&stack, NULL));
    body();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    TELL("ticks", ticks);
    TELL("tocks", tocks);
    TELL("calls", calls);
}

UNTRACED timer_t start_timer(int number, long ns)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    EXPECT(!timer_create(CLOCK_MONOTONIC, &event, &timer));
    timer_settime(timer, 0, &(struct itimerspec){{0, ns}, {0, ns}}, NULL);
    return timer;
}

/* An emulator needs far longer for each signal. */
UNTRACED long period_ns(void)
{
    return given("slowly") ? 400000 : 30000;
}

TRACED void storm(void)
{
    handle(SIGALRM, on_tick);
    handle(SIGUSR1, on_tock);
    handle(SIGUSR2, on_tick);
    timer_t first = start_timer(SIGALRM, period_ns());
    timer_t second = start_timer(SIGUSR1, period_ns() * 7 / 3);
    for (; calls < 40000 || READ(ticks) < 50; calls++)
        work();
    timer_delete(first);
    timer_delete(second);
}

SCENARIO(storm)
{
    with_signal_stack(storm);
}

TRACED void jumps(void)
{
    handle(SIGALRM, on_tick_jump);
    while (READ(ticks) < 100) {
        if (!sigsetjmp(back, 1)) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 5 + ticks % 20}}, NULL);
            REPEAT(1000)
                work();
            for (;;)
                pause();
        }
        landed();
    }
}

SCENARIO(never_returns)
{
    with_signal_stack(jumps);
}

static int thread_state;

UNTRACED void *make_a_first_call(void *unused)
{
    COUNT(thread_state);
    REPEAT(3)
        work();
    COUNT(thread_state);
    return unused;
}

/* The signals go on while the thread ends, when the runtime takes its buffer back. */
SCENARIO(first_and_last_calls)
{
    handle(SIGUSR1, on_tick);
    REPEAT(100) {
        thread_state = 0;
        pthread_t thread = start_thread(make_a_first_call);
        while (!READ(thread_state))
            sched_yield();
        for (int sent = 0; sent < 50; sent++)
            pthread_kill(thread, SIGUSR1);
        pthread_join(thread, NULL);
    }
    TELL("ticks", ticks);
}

TRACED void on_tick_fork(int number)
{
    pid_t child = fork();
    if (!child) {
        tick_body();
        _exit(0);
    }
    EXPECT(waitpid(child, NULL, 0) == child);
    COUNT(ticks);
}

SCENARIO(forks_in_a_handler)
{
    handle(SIGALRM, on_tick_fork);
    for (long tick = 0; tick < 10; tick++) {
        ualarm(50, 0);
        do {
            work();
            calls++;
        } while (READ(ticks) == tick);
    }
    TELL("calls", calls);
}

TRACED void on_tick_exit(int number)
{
    tick_body();
    exit(0); /* NOLINT: not safe in a handler, but many programs do it */
}

SCENARIO(exits_in_a_handler)
{
    handle(SIGALRM, on_tick_exit);
    for (ualarm(2000, 0);; work())
        if (given("toggling"))
            EXPECT(luge_off("work") >= 0 && luge_on("work") >= 0);
}

#ifdef __x86_64__
/* The trap flag raises a signal after each instruction, so each place in the recorder gets one. */
enum { TRAP_FLAG = 0x100 };

static long steps_left, stepped_past, walks, broken_walks;
static void *outermost_return;

UNTRACED void walk_the_stack(void)
{
    void *frames[64];
    int count = backtrace(frames, 64);
    walks++;
    while (count && frames[count - 1] != outermost_return)
        count--;
    broken_walks += !count;
}

UNTRACED void on_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* This call may block the signal, and then the next step would be fatal. */
    bool before_blocking = !memcmp((void *)registers[REG_RIP], "\x0f\x05", 2) &&
                           registers[REG_RAX] == SYS_rt_sigprocmask;
    if (--steps_left > 0 && !before_blocking)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    stepped_past |= before_blocking && given("stride");
    steps_left = 0;
    if (given("walk"))
        walk_the_stack();
    else if (given("jump"))
        on_tick_jump(number);
    else
        on_tick(number);
}

LUGE_NO_TRACE OPAQUE void step_through_a_call(void)
{
    outermost_return = __builtin_return_address(0);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    work();
    stepped_past |= steps_left > 0;
    while (READ(steps_left) > 0)
        continue;
}

TRACED void steps(void)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGTRAP, &action, NULL);
    work();
    while (!READ(stepped_past)) {
        steps_left = ++calls * (given("stride") ? 11 : 1) + 4;
        if (!sigsetjmp(back, 1))
            step_through_a_call();
        landed();
    }
    TELL("walks", walks);
    TELL("broken_walks", broken_walks);
}

SCENARIO(every_instruction)
{
    with_signal_stack(steps);
}
#endif
