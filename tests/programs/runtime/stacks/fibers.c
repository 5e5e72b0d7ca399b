/* Fibers. Words after the scenario choose the switch: "own" for the assembly below, "longjmp", or
 * else swapcontext(). */
#undef _FORTIFY_SOURCE /* It refuses a jump down the stack. */
#include "../scenario.h"

#include <alloca.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_SIZE = 64 << 10, SMALL_STACK_SIZE = 8 << 10, SAVED_WORDS = 22 };

/* Saves the registers on this stack, and takes those on the other. It has no unwind table. */
void own_switch(void **from, void *to);
#ifdef __x86_64__
enum { RETURN_WORD = SAVED_WORDS - 2 };
__asm__(".text\nown_switch:\n"
        ".irp r, rbp, rbx, r12, r13, r14, r15\n push %\\r\n.endr\n"
        "sub $112, %rsp; mov %rsp, (%rdi); lea 112(%rsi), %rsp\n"
        ".irp r, r15, r14, r13, r12, rbx, rbp\n pop %\\r\n.endr\n"
        "ret");
#else
enum { RETURN_WORD = 11 };
__asm__(".macro each op\n"
        "\\op x19, x20, [sp]; \\op x21, x22, [sp, 16]; \\op x23, x24, [sp, 32]\n"
        "\\op x25, x26, [sp, 48]; \\op x27, x28, [sp, 64]; \\op x29, x17, [sp, 80]\n"
        ".endm\n.text\nown_switch:\n"
        "sub sp, sp, 176; mov x17, x30; each stp; mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "each ldp; add sp, sp, 176; mov x30, 0; ret x17");
#endif

struct fiber {
    void (*body)(void);
    struct fiber *resumer;
    bool has_started, has_ended;
    void *saved;
    jmp_buf jump;
    ucontext_t context;
};

static __thread struct fiber scheduler, *running;

LEAF(tick)
LEAF(pick)

/* A fiber may go on in another thread, so the variable's address must not be kept. */
UNTRACED OPAQUE struct fiber *running_fiber(void)
{
    KEEP();
    return running ? running : &scheduler;
}

UNTRACED OPAQUE void switch_to(struct fiber *to)
{
    struct fiber *from = running_fiber();
    bool is_new = !to->has_started;
    from->has_started = to->has_started = true;
    running = to;
    if (given("own"))
        own_switch(&from->saved, to->saved);
    else if (!given("longjmp"))
        EXPECT(!swapcontext(&from->context, &to->context));
    else if (!_setjmp(from->jump))
        is_new ? (void)setcontext(&to->context) : _longjmp(to->jump, 1);
}

UNTRACED void resume(struct fiber *fiber)
{
    fiber->resumer = running_fiber();
    switch_to(fiber);
}

UNTRACED void yield(void)
{
    switch_to(running_fiber()->resumer);
}

UNTRACED void start(void)
{
    struct fiber *fiber = running_fiber();
    fiber->body();
    fiber->has_ended = true;
    yield();
}

UNTRACED void launch(struct fiber *fiber, char *stack, size_t size, void (*body)(void))
{
    *fiber = (struct fiber){.body = body};
    if (given("own")) {
        void **saved = fiber->saved = (void **)(stack + size) - SAVED_WORDS;
        memset(saved, 0, SAVED_WORDS * sizeof *saved);
        saved[RETURN_WORD] = (void *)start;
    } else {
        getcontext(&fiber->context);
        fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
        makecontext(&fiber->context, start, 0);
    }
    resume(fiber);
}

UNTRACED void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(memory != MAP_FAILED);
    return memory;
}

/* The stacks lie side by side, with nothing between them. */
UNTRACED struct fiber *launch_all(int count, char *stacks, size_t size, void (*body)(void))
{
    struct fiber *fibers = map(count * sizeof *fibers);
    for (int i = 0; i < count; i++)
        launch(&fibers[i], stacks + size * (given("downward") ? count - 1 - i : i), size, body);
    return fibers;
}

UNTRACED void finish_all(int count, struct fiber *fibers)
{
    while (!fibers[0].has_ended)
        for (int i = 0; i < count; i++)
            resume(&fibers[i]);
}

TRACED void waiter(void)
{
    yield();
    tick();
}

TRACED void request(void)
{
    tick();
}

TRACED void task(void)
{
    REPEAT(20)
        waiter();
}

SCENARIO(one_waits_while_many_pass)
{
    static struct fiber patient, brief;
    char *stack = map(STACK_SIZE);
    launch(&patient, map(STACK_SIZE), STACK_SIZE, waiter);
    REPEAT(5000)
        launch(&brief, stack, STACK_SIZE, request);
    resume(&patient);
}

SCENARIO(many_wait)
{
    int count = atoi(argument);
    struct fiber *fibers =
        launch_all(count, map((size_t)count * SMALL_STACK_SIZE), SMALL_STACK_SIZE, waiter);
    usleep(1000);
    if (given("finish"))
        finish_all(count, fibers);
}

SCENARIO(untraced_scheduler)
{
    static struct fiber fiber;
    launch(&fiber, map(STACK_SIZE), STACK_SIZE, task);
    while (!fiber.has_ended) {
        pick();
        resume(&fiber);
    }
    TELL("tid", gettid());
}

SCENARIO(side_by_side)
{
    finish_all(8, launch_all(8, map(8UL * SMALL_STACK_SIZE), SMALL_STACK_SIZE, task));
}

TRACED void owner(void)
{
    _Alignas(16) char stacks[4 * STACK_SIZE];
    pick();
    struct fiber *fibers = launch_all(4, stacks, STACK_SIZE, task);
    pick();
    resume(&fibers[3]);
    request();
    while (!fibers[0].has_ended)
        for (int i = 0; i < 4; i++)
            if (!fibers[i].has_ended)
                resume(&fibers[i]);
}

SCENARIO(within_the_threads_stack)
{
    owner();
}

UNTRACED __attribute__((noinline)) void untraced_with_buffer(void)
{
    volatile char buffer[10000];
    tick();
    buffer[0] = 0;
    (void)buffer[0];
}

TRACED void large(size_t size)
{
    void *volatile room = alloca(size);
    (void)room;
    if (running)
        yield();
    tick();
    untraced_with_buffer();
    luge_mark("mark", NULL);
    LUGE_SCOPE("scope", NULL);
    tick();
}

TRACED void grower(void)
{
    for (size_t size = 1000; size <= 1000000; size *= 10)
        large(size);
}

UNTRACED void *grow(void *unused)
{
    grower();
    return unused;
}

SCENARIO(large_frames)
{
    enum { SIZE = 1100 << 10 };
    grower();
    run_threads(1, grow);
    finish_all(3, launch_all(3, map(3UL * SIZE), SIZE, grower));
}

static struct fiber *travellers;

UNTRACED void *resume_travellers(void *unused)
{
    for (int i = 0; i < 4; i++)
        resume(&travellers[i]);
    return unused;
}

TRACED void leg(void)
{
    yield();
    luge_counter("tid", gettid());
}

TRACED void traveller(void)
{
    REPEAT(20)
        leg();
}

/* The main thread has no event of its own that would show it to have left a fiber. */
SCENARIO(between_threads)
{
    travellers = launch_all(4, map(4UL * STACK_SIZE), STACK_SIZE, traveller);
    REPEAT(10) {
        run_threads(1, resume_travellers);
        resume_travellers(NULL);
    }
}

enum { JOBS = 16 };
static struct fiber *jobs;
static char is_taken[JOBS];
static int ended_jobs;

TRACED void job(void)
{
    REPEAT(25)
        task();
}

UNTRACED void *take_jobs(void *unused)
{
    for (int i = 0; READ(ended_jobs) < JOBS; i = (i + 1) % JOBS) {
        if (!i)
            sched_yield();
        if (__atomic_test_and_set(&is_taken[i], __ATOMIC_SEQ_CST))
            continue;
        resume(&jobs[i]);
        if (jobs[i].has_ended)
            COUNT(ended_jobs);
        else
            __atomic_clear(&is_taken[i], __ATOMIC_SEQ_CST);
    }
    return unused;
}

SCENARIO(shared_by_threads)
{
    jobs = launch_all(JOBS, map((size_t)JOBS * SMALL_STACK_SIZE), SMALL_STACK_SIZE, job);
    run_threads(4, take_jobs);
}

UNTRACED __attribute__((noinline)) void call_below(size_t size, void (*function)(void))
{
    void *volatile room = alloca(size + strlen(argument));
    (void)room;
    function();
}

UNTRACED void lower_task(void)
{
    call_below(128, task);
}

UNTRACED void lowest_request(void)
{
    call_below(512, request);
}

/* Each stack goes to another fiber while calls are open on it. */
SCENARIO(reused_stacks)
{
    char *stacks = map(4UL * STACK_SIZE);
    REPEAT(10) {
        launch_all(4, stacks, STACK_SIZE, lower_task);
        launch_all(4, stacks, STACK_SIZE, left_ % 2 ? request : lowest_request);
    }
}

TRACED void handler(int number)
{
    (void)number;
    tick();
}

TRACED void signalled(void)
{
    yield();
    tick();
    raise(SIGUSR1);
}

SCENARIO(signals)
{
    if (given("alternate"))
        EXPECT(!sigaltstack(&(stack_t){.ss_sp = map(STACK_SIZE), .ss_size = STACK_SIZE}, NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    finish_all(4, launch_all(4, map(4UL * STACK_SIZE), STACK_SIZE, signalled));
}

TRACED void thrower(jmp_buf back)
{
    yield();
    longjmp(back, 1);
}

TRACED void catcher(void)
{
    jmp_buf back;
    if (!setjmp(back))
        thrower(back);
    untraced_with_buffer();
}

SCENARIO(jumps_within_fibers)
{
    finish_all(4, launch_all(4, map(4UL * STACK_SIZE), STACK_SIZE, catcher));
}

UNTRACED void scoped(void)
{
    REPEAT(5) {
        luge_begin("outer", NULL);
        yield();
        {
            LUGE_SCOPE("inner", NULL);
            yield();
        }
        luge_end();
    }
}

SCENARIO(scopes_alone)
{
    finish_all(4, launch_all(4, map(4UL * SMALL_STACK_SIZE), SMALL_STACK_SIZE, scoped));
}
