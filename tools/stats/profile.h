/* A trace's statistics, by function or by call stack. */
#ifndef TOOLS_STATS_PROFILE_H
#define TOOLS_STATS_PROFILE_H

#include "tools/stats/samples.h"
#include "tools/stats/stacks.h"
#include "tools/stats/statistics.h"
#include "tools/trace/trace.h"

enum measure {
    CALLS,
    TOTAL, /* A call inside another of its function adds nothing to it. */
    SELF,
    MEDIAN,
    P99,
    LONGEST,
    MEASURE_COUNT, /* Those above are the columns of a report. */
    CLIPPED_CALLS,
    LOWER_BOUND_CALLS,
    OUTERMOST_CALLS, /* Those that make up the total. */
};

struct profile {
    /* Set by the caller. */
    struct stacks *stacks;      /* NULL sums by function. Profiles may share one. */
    const uint32_t *renumbered; /* A number for each of the trace's functions; NULL for its own. */
    bool wants_percentiles, wants_samples;

    struct statistics statistics;
    struct outermost *outermost; /* By function. A stack never lies inside itself. */
    struct samples *samples;     /* By log, if they are wanted. */
    size_t outermost_count, log_count;
};

void profile_measure(struct profile *profile, const struct trace *trace);

/* Of a function or a stack; 0 for one without calls. */
uint64_t profile_get(const struct profile *profile, uint32_t number, enum measure measure);

void profile_free(struct profile *profile);

#endif
