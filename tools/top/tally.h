/* The figures of `report` for each function, added up over the parts of a recording. A call counts
 * when it ends, and its time as it passes. All zero is empty. */
#ifndef TOOLS_TOP_TALLY_H
#define TOOLS_TOP_TALLY_H

#include "tools/stats/profile.h"
#include "tools/top/histogram.h"

struct tally {
    /* By function. */
    uint64_t (*measures)[MEASURE_LIMIT];
    struct histogram *durations;
    size_t count;
    uint64_t ns; /* The time that it covers; the caller's to set. */
};

/* Adds the part that the trace holds. */
void tally_add_part(struct tally *tally, const struct trace *trace);

void tally_merge(struct tally *into, const struct tally *from);

/* Makes room for this many functions, and works out the measures that do not add up. */
void tally_settle(struct tally *tally, size_t function_count);

/* Leaves it empty. */
void tally_free(struct tally *tally);

#endif
