/* Pairs the entries and exits within one slice. */
#ifndef TOOLS_TRACE_CALLS_MATCH_H
#define TOOLS_TRACE_CALLS_MATCH_H

#include "tools/trace/source.h"

/* One worker's memory, and the result for the slice that it matched last. Times are the log's own,
 * and a call's `function` is still its id. All zero is new. */
struct match {
    struct batch batch;
    struct edge *edges; /* The survey's, for the caller to take. */
    size_t edge_count;
    struct fdr_fault *faults;
    size_t fault_count;
    struct text bytes;
    struct frame *stack;
    struct call outside;
    size_t capacity, note_capacity;
};

/* Fills in the slice's counts and span. Shortens runs that prove damaged. */
void match_to_survey(struct match *match, struct slice *slice, uint64_t step);

/* For a slice that has been stitched. */
void match_in_full(struct match *match, const struct slice *slice, uint64_t step);

void match_free(struct match *match);

#endif
