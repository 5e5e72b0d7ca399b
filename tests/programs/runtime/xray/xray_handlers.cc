// XRay handlers with no attribute, which LLVM's defaults leave without sleds.
#include "../scenario.h"

#include <map>
#include <mutex>
#include <setjmp.h>
#include <xray/xray_interface.h>

#define ALWAYS __attribute__((xray_always_instrument))

static std::mutex lock;
static std::map<int, long> *tally;
static jmp_buf way_out;

TRACED ALWAYS void work()
{
    KEEP();
}

TRACED ALWAYS __attribute__((xray_log_args(1))) void with_argument(long x)
{
    asm volatile("" ::"r"(x));
}

// A result on the x87 stack takes x86-64 off its short way to the handler.
TRACED ALWAYS long double extended(long double x)
{
    return x * x;
}

TRACED ALWAYS void emit()
{
    __xray_customevent(UNKNOWN("ab"), 2);
    __xray_typedevent(1, UNKNOWN("cde"), 3);
}

TRACED void add(int kind)
{
    std::lock_guard<std::mutex> held(lock);
    (*tally)[kind]++;
}

TRACED void count(int32_t, XRayEntryType kind)
{
    add(kind);
}

TRACED void count_argument(int32_t, XRayEntryType kind, uint64_t)
{
    add(kind);
}

TRACED void count_custom(void *, size_t)
{
    add(CUSTOM_EVENT);
}

TRACED void count_typed(size_t, const void *, size_t)
{
    add(TYPED_EVENT);
}

UNTRACED void *call_each(void *)
{
    volatile long double three = 3;
    REPEAT(100) {
        work();
        with_argument(1);
        EXPECT(extended(three) == 9);
        emit();
    }
    return nullptr;
}

UNTRACED void tell_tally()
{
    EXPECT(__xray_remove_handler() && __xray_remove_handler_arg1());
    TELL("entries", (*tally)[ENTRY]);
    TELL("exits", (*tally)[EXIT] + (*tally)[TAIL]);
    TELL("arguments", (*tally)[LOG_ARGS_ENTRY]);
    TELL("events", (*tally)[CUSTOM_EVENT] + (*tally)[TYPED_EVENT]);
}

SCENARIO(unmarked)
{
    tally = new std::map<int, long>;
    EXPECT(__xray_set_handler(count) && __xray_set_handler_arg1(count_argument));
    EXPECT(__xray_set_customevent_handler(count_custom));
    EXPECT(__xray_set_typedevent_handler(count_typed));
    EXPECT(__xray_patch() == SUCCESS);
    run_threads(2, call_each);
    tell_tally();
}

TRACED void count_and_leave(int32_t, XRayEntryType kind)
{
    add(kind);
    longjmp(way_out, 1);
}

SCENARIO(leaves_by_longjmp)
{
    tally = new std::map<int, long>;
    EXPECT(__xray_set_handler(count_and_leave) && __xray_patch() == SUCCESS);
    for (volatile int i = 0; i < 10; i = i + 1)
        if (!setjmp(way_out))
            work();
    tell_tally();
}
