/* What a trigger's file says of the calls that came before its slow call. */
#ifndef TOOLS_TRACE_TRIGGER_H
#define TOOLS_TRACE_TRIGGER_H

#include "tools/trace/trace.h"

/* In the place of a function that the trace lacks, or of several that were put together. */
#define OTHER_FUNCTIONS UINT32_MAX

/* The calls of one function by one path from the root, which is node 0. A parent comes before its
 * children. */
struct call_node {
    uint32_t parent, function;
    uint64_t calls, self;
    struct waits waits; /* Within `self`. */
};

/* A function's usual call. */
struct usual_call {
    uint64_t count, median; /* Of its calls; the count is 0 if nothing is known. */
    /* The sum of those up to the 90th percentile, or of a sample of them. May be empty. */
    struct call_node *nodes;
    size_t node_count;
};

/* With a count of 0 if the file has none. The nodes are for free(). */
struct usual_call trigger_usual_call(const struct trace *trace, const struct trigger *trigger);

/* Adds the payload of a usual block. For that, its functions are ids and its times are ticks. */
void text_usual_call(struct text *payload, const struct usual_call *usual);

/* Until this time the ring had kept only the slow call's longest children; or 0. */
uint64_t trigger_outline_end(const struct trace *trace, const struct trigger *trigger);

#endif
