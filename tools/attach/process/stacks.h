/* What the stack of a held thread shows. */
#ifndef TOOLS_ATTACH_STACKS_H
#define TOOLS_ATTACH_STACKS_H

#include "tools/attach/process/target.h"
#include "tools/attach/process/threads.h"

struct stack_frame {
    uint64_t pc, sp;
    const struct module *module;
    bool is_interrupted; /* By the stop or by a signal; otherwise `pc` is a return address. */
};

struct stack {
    struct stack_frame *frames; /* The innermost first. */
    size_t count;
    bool is_whole; /* Unwind tables have led all the way to the thread's start. */
};

/* Free `frames`. */
struct stack stack_unwind(const struct thread *thread);

/* Rather than on a fiber's, or a signal stack. */
bool stack_is_threads_own(const struct thread *thread, uint64_t sp);

/* Visits each address at which the thread may go on, now or after a return. Where the stack cannot
 * be unwound, that is every word on it. */
void stack_for_each_way_back(const struct thread *thread, void (*visit)(uint64_t, void *),
                             void *context);

/* Whether the thread could call dlopen() and malloc() here, as if the program had done so. */
bool stack_is_at_safe_point(const struct thread *thread);

#endif
