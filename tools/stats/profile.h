/* A trace's statistics, by function, by call stack or by value. */
#ifndef TOOLS_STATS_PROFILE_H
#define TOOLS_STATS_PROFILE_H

#include "tools/stats/groups.h"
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
    LONGEST, /* These three leave out estimated calls. */
    CPU,     /* These three add up to the total. */
    BLOCKED,
    PREEMPTED,
    MEASURE_COUNT, /* Those above are the columns of a report. */
    CLIPPED_CALLS,
    LOWER_BOUND_CALLS,
    OUTERMOST_CALLS, /* Those that make up the total. */
    SELF_BLOCKED,
    SELF_PREEMPTED,
    ASSUMED, /* The part of the blocked time that nothing measured. */
    FAULTS,
    MAJOR_FAULTS,
    SELF_FAULTS,
    SELF_MAJOR_FAULTS,
    UNMEASURED_CALLS, /* Of threads without waits, in a trace that has some with. */
    ESTIMATED_CALLS,
    SELF_IS_ESTIMATED, /* 0 or more. */
    STALLED_CALLS,     /* With CALL_HOLDS_STALL. */
    MEASURE_LIMIT
};

/* Which part of a call's time counts. */
#define TIME_KINDS "wall|cpu|wait"
enum time_kind { TIME_WALL, TIME_CPU, TIME_WAIT, TIME_UNPREEMPTED };

static inline uint64_t time_of_kind(enum time_kind kind, uint64_t wall, uint64_t blocked,
                                    uint64_t preempted)
{
    return kind == TIME_WAIT
               ? blocked + preempted
               : wall - (kind == TIME_CPU ? blocked : 0) - (kind == TIME_WALL ? 0 : preempted);
}

struct profile {
    /* Set by the caller. */
    struct stacks *stacks;      /* NULL sums by function. Profiles may share one. */
    struct groups *groups;      /* Likewise, and not with stacks. */
    const uint32_t *renumbered; /* A number for each of the trace's functions; NULL for its own. */
    bool wants_percentiles, wants_samples;
    enum time_kind sampled_time;
    struct consumer watcher; /* Its `take` gets each batch first, and may change the flags. */
    /* Figures that were added up elsewhere, in the place of profile_measure()'s. */
    uint64_t (*given)[MEASURE_LIMIT];

    struct statistics statistics;
    struct outermost *outermost; /* By function. A stack never lies inside itself. */
    struct samples *samples;     /* By log, if they are wanted. */
    struct more *more;           /* For the few figures that need it. */
    size_t outermost_count, log_count, more_count;
    bool has_waits;
};

void profile_measure(struct profile *profile, const struct trace *trace);

/* Of a function or a stack; 0 for one without calls. */
uint64_t profile_get(const struct profile *profile, uint32_t number, enum measure measure);

/* The part of TOTAL or SELF that is of this kind; 0 where that is not known. */
uint64_t profile_time(const struct profile *profile, uint32_t number, enum measure measure,
                      enum time_kind kind);

void profile_free(struct profile *profile);

#endif
