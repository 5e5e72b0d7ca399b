/* What a program may do in the middle of a stub. It is built without Luge. */
#include "../runtime/scenario.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/time.h>
#include <ucontext.h>

static volatile long sink;

TRACED long leaf(long x)
{
    return x * 3 + sink;
}

TRACED long tail(long x)
{
    return x % 2 ? leaf(x) : x;
}

TRACED long framed(long x)
{
    long first = tail(x), second = tail(x + 1);
    return first * second + x;
}

/* Its call comes before there is room for a jump. */
TRACED long calls_at_once(long x)
{
    return framed(x) + 1;
}

static void *way_back;
static long samples, in_stubs;

/* Wherever the signal comes, the unwinder must find the way to the scenario's caller. */
static void look_back(int, siginfo_t *, void *context)
{
    void *frames[32];
    int count = backtrace(frames, 32);
    while (count && frames[count - 1] != way_back)
        count--;
    EXPECT(count);
    Dl_info file;
#ifdef __x86_64__
    in_stubs += !dladdr((void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], &file);
#else
    in_stubs += !dladdr((void *)((ucontext_t *)context)->uc_mcontext.pc, &file);
#endif
    COUNT(samples);
}

static void look_back_on(int signal)
{
    void *frame;
    backtrace(&frame, 1); /* Loads the unwinder. */
    struct sigaction action = {};
    action.sa_sigaction = look_back;
    action.sa_flags = SA_SIGINFO;
    sigaction(signal, &action, NULL);
}

SCENARIO(unwinds_from_signals)
{
    way_back = __builtin_return_address(0);
    look_back_on(SIGALRM);
    struct itimerval often = {{0, 500}, {0, 500}}, never = {};
    setitimer(ITIMER_REAL, &often, NULL);
    while (READ(in_stubs) < 20 && READ(samples) < 20000)
        sink = framed(sink % 100);
    setitimer(ITIMER_REAL, &never, NULL);
    TELL("in_stubs", in_stubs);
}

#ifdef __x86_64__
TRACED void set_trap_flag(long flag)
{
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; andq $~0x100, (%%rsp); or %0, (%%rsp);"
                     "popf; .cfi_adjust_cfa_offset -8" ::"r"(flag)
                     : "cc", "memory");
}

SCENARIO(unwinds_from_each_instruction)
{
    way_back = __builtin_return_address(0);
    look_back_on(SIGTRAP);
    framed(0);
    set_trap_flag(0x100);
    sink = framed(1) + calls_at_once(2);
    set_trap_flag(0);
    TELL("in_stubs", in_stubs);
}
#endif

static int destroyed;

struct Guard {
    ~Guard()
    {
        COUNT(destroyed);
    }
};

static void (*volatile may_throw)(void);

TRACED void spin(void)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (COUNT(samples);;)
        sink = framed(sink % 100);
}

static void *spin_guarded(void *)
{
    Guard guard;
    may_throw();
    return NULL;
}

SCENARIO(is_cancelled_anywhere)
{
    may_throw = spin;
    for (int round = 1; round <= 60; round++) {
        pthread_t thread = start_thread(spin_guarded);
        while (READ(samples) < round)
            usleep(100);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
        EXPECT(destroyed == round);
    }
}

/* With -fnon-call-exceptions. Its first instruction faults. */
TRACED long load(const long *address)
{
    return *address * 5 + 1;
}

SCENARIO(throws_from_a_fault)
{
    struct sigaction action = {};
    action.sa_handler = [](int) { throw 7; };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, NULL);
    long (*volatile loader)(const long *) = load;
    REPEAT(3) {
        try {
            Guard guard;
            sink = loader(NULL);
        } catch (int) {
            COUNT(samples);
        }
    }
    EXPECT(destroyed == 3 && samples == 3);
}

SCENARIO(crashes)
{
    long (*volatile loader)(const long *) = load;
    sink = loader(NULL);
}

static ucontext_t home, away;
static jmp_buf landing;

static void visit(void)
{
    for (;;) {
        leaf(1);
        swapcontext(&away, &home);
    }
}

static void *end_early(void *)
{
    Guard guard;
    pthread_exit(NULL);
}

static void start_processes(void)
{
    pid_t child = fork();
    if (!child)
        _exit(leaf(0) != 0);
    await(child);
    if (!(child = vfork())) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        _exit(0);
    await(child);
    EXPECT(system("exit 3") == 3 << 8);
    FILE *pipe = popen("echo a", "r");
    EXPECT(pipe && fgetc(pipe) == 'a' && fgetc(pipe) == '\n' && !pclose(pipe));
}

/* The C library's own ways to leave a function, or to return from one twice. */
SCENARIO(uses_the_library)
{
    static char stack[1 << 16];
    getcontext(&away);
    away.uc_stack = {stack, 0, sizeof stack};
    makecontext(&away, visit, 0);
    REPEAT(3)
        swapcontext(&home, &away);
    if (!setjmp(landing))
        longjmp(landing, 1);
    try {
        throw 1;
    } catch (int thrown) {
        sink = thrown - 1;
    }
    run_threads(3, end_early);
    EXPECT(destroyed == 3);
    start_processes();
    errno = EDOM;
    REPEAT(20000) {
        char *volatile copy = strdup(UNKNOWN("text"));
        free(copy);
    }
    EXPECT(errno == EDOM);
    tail(0);
}
