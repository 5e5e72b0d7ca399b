/* System calls from within an event. */
#ifndef RUNTIME_EVENT_KERNEL_H
#define RUNTIME_EVENT_KERNEL_H

#include "runtime/event/arch/arch.h"

struct kernel_call {
    long number, arguments[6];
};

static inline void kernel_call_make(void *pointer)
{
    struct kernel_call *call = pointer;
    call->number = arch_system_call(call->number, call->arguments);
}

/* Returns the result, or -errno. It changes neither errno nor any vector register, and runs none of
 * the C library, which may be patched. */
static inline long call_kernel(struct kernel_call *call)
{
    arch_call_for_kernel(kernel_call_make, call);
    return call->number;
}

#endif
