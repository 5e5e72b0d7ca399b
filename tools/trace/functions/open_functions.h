/* The functions of the calls that are open during a walk. */
#ifndef TOOLS_TRACE_FUNCTIONS_OPEN_FUNCTIONS_H
#define TOOLS_TRACE_FUNCTIONS_OPEN_FUNCTIONS_H

#include "tools/base/array.h"
#include "tools/trace/trace.h"

struct open_functions {
    uint32_t *by_depth;
    size_t count;
};

static inline void open_functions_enter(struct open_functions *open, const struct call *call)
{
    if (call->depth == open->count)
        ARRAY_ADD(open->by_depth, open->count) = 0;
    open->by_depth[call->depth] = call->function;
}

#endif
