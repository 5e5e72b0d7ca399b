// Calls that end without returning, and code that walks the stack.
#include "../scenario.h"

#include <alloca.h>
#include <execinfo.h>
#include <setjmp.h>
#include <ucontext.h>
#include <xray/xray_interface.h>

static jmp_buf back;

LEAF(recover)
LEAF(clean_up)

TRACED void leaver()
{
    if (given("throw"))
        throw 1;
    if (given("longjmp"))
        longjmp(back, 1);
    if (given("pthread_exit"))
        pthread_exit(nullptr);
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

TRACED void middle()
{
    leaver();
}

#define SURVIVE(call)      \
    try {                  \
        if (!setjmp(back)) \
            (call);        \
    } catch (int) {        \
    }

TRACED void catcher()
{
    SURVIVE(middle())
    recover();
}

SCENARIO(recovers)
{
    REPEAT(10)
        catcher();
}

TRACED void quiet_catcher(){SURVIVE(middle())}

SCENARIO(returns_at_once)
{
    REPEAT(10)
        quiet_catcher();
    recover();
}

SCENARIO(caught_by_untraced_code)
{
    for (volatile int i = 0; i < 10; i = i + 1)
        SURVIVE(middle())
    recover();
}

TRACED int compare(const void *, const void *)
{
    KEEP();
    return 0;
}

// The next traced call stands lower on the stack than the abandoned ones did.
TRACED void sorting_catcher()
{
    int pair[2] = {};
    SURVIVE(middle())
    qsort(pair, 2, sizeof *pair, compare);
}

SCENARIO(recovers_through_a_library)
{
    REPEAT(10)
        sorting_catcher();
}

TRACED void growing_catcher(size_t size)
{
    SURVIVE(middle())
    void *volatile room = alloca(size);
    (void)room;
    recover();
}

SCENARIO(recovers_below_alloca)
{
    REPEAT(10)
        growing_catcher(4096 + strlen(argument));
}

TRACED void recurse(int depth)
{
    if (depth == 2) {
        SURVIVE(recurse(depth + 1))
        recover();
    } else if (depth == 5) {
        leaver();
    } else {
        recurse(depth + 1);
    }
}

SCENARIO(recovers_within_recursion)
{
    recurse(1);
    recover();
}

struct Guard {
    LUGE_NO_TRACE ~Guard()
    {
        clean_up();
    }
};

TRACED void guarded()
{
    Guard guard;
    LUGE_SCOPE("scope", nullptr);
    middle();
}

SCENARIO(runs_destructors)
{
    SURVIVE(guarded())
    recover();
}

TRACED void scoped_leaver()
{
    luge_begin("never ended", nullptr);
    leaver();
}

TRACED void scope_catcher()
{
    LUGE_SCOPE("outer scope", nullptr);
    SURVIVE(scoped_leaver())
    recover();
}

SCENARIO(abandons_a_scope)
{
    REPEAT(10)
        scope_catcher();
}

TRACED void rethrower()
{
    try {
        middle();
    } catch (...) {
        clean_up();
        throw;
    }
}

SCENARIO(rethrows)
{
    SURVIVE(rethrower())
    recover();
}

UNTRACED void *end_early(void *)
{
    guarded();
    return nullptr;
}

SCENARIO(thread_ends_early)
{
    run_threads(3, end_early);
    usleep(1000);
    recover();
}

static ucontext_t scheduler, fibers[2];

TRACED void step_a()
{
    swapcontext(&fibers[0], &scheduler);
}

TRACED void step_b()
{
    swapcontext(&fibers[1], &scheduler);
}

TRACED void fiber_a()
{
    REPEAT(10)
        step_a();
}

TRACED void fiber_b()
{
    REPEAT(10)
        step_b();
}

TRACED void schedule()
{
    for (int turn = 0; turn < 22; turn++)
        swapcontext(&scheduler, &fibers[turn & 1]);
    recover();
}

UNTRACED void *run_fibers(void *stacks)
{
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack.ss_sp = (char *)stacks + ((size_t)i << 17);
        fibers[i].uc_stack.ss_size = 1 << 17;
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], i ? fiber_b : fiber_a, 0);
    }
    schedule();
    return nullptr;
}

SCENARIO(fibers_below_the_stack)
{
    static char stacks[1 << 18];
    run_fibers(stacks);
}

SCENARIO(fibers_above_the_stack)
{
    char stacks[1 << 18];
    pthread_t thread;
    pthread_create(&thread, nullptr, run_fibers, stacks);
    pthread_join(thread, nullptr);
}

static void *outermost_return;
static int walks, whole_walks;

LUGE_NO_TRACE OPAQUE void walk_the_stack(int32_t, XRayEntryType)
{
    void *frames[64];
    int count = backtrace(frames, 64);
    walks++;
    while (count--)
        whole_walks += frames[count] == outermost_return;
}

TRACED void walked()
{
    recover();
}

LUGE_NO_TRACE OPAQUE void call_walked()
{
    outermost_return = __builtin_return_address(0);
    walked();
}

SCENARIO(backtrace_from_a_handler)
{
    __xray_set_handler(walk_the_stack);
    __xray_patch();
    call_walked();
    TELL("walks", walks);
    TELL("whole_walks", whole_walks);
}
