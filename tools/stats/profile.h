/* A trace's figures, summed by function or by call stack. */
#ifndef TOOLS_STATS_PROFILE_H
#define TOOLS_STATS_PROFILE_H

#include "tools/stats/stacks.h"
#include "tools/trace/trace.h"

enum measure { CALLS, TOTAL, SELF, MEDIAN, P99, LONGEST, MEASURE_COUNT };

struct figures {
    uint64_t of[MEASURE_COUNT]; /* A recursive call adds nothing to the total. */
    uint64_t clipped;           /* Calls that began or ended outside the trace. */
};

struct profile {
    /* Set by the caller. */
    struct stacks *stacks;      /* NULL sums by function. Profiles may share one. */
    const uint32_t *renumbered; /* A number for each of the trace's functions; NULL for its own. */
    bool percentiles;

    struct row *rows;
    size_t row_count;
};

void profile_measure(struct profile *profile, const struct trace *trace);

/* Those of a function or a stack; all zero for one without calls. */
const struct figures *profile_figures(const struct profile *profile, uint32_t number);

void profile_free(struct profile *profile);

#endif
