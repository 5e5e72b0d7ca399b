/* The profiles of a trace and of another to compare it with, in which a number stands for the same
 * function or stack. A plain report is a comparison without another trace. */
#ifndef TOOLS_STATS_COMPARISON_H
#define TOOLS_STATS_COMPARISON_H

#include "tools/stats/profile.h"

struct comparison {
    /* Set by the caller. */
    const struct trace *trace, *other_trace; /* The second may be NULL. */
    bool by_stack, wants_percentiles;
    struct groups groups;     /* With a name, calls are grouped by that value. */
    enum time_kind time_kind; /* Of the self times that are compared. */

    struct function *functions; /* Those of the trace, then those of the other. */
    size_t function_count;
    struct stacks stacks;
    struct profile ours, other;
    size_t count;        /* Of functions, stacks or groups. */
    double length_ratio; /* How much more work a log of ours holds than one of the other's. */
};

/* How the self time of a call has changed, in nanoseconds. */
struct change {
    double ours, other;            /* The means; NAN on a side without calls. */
    double blocked, other_blocked; /* That part of the means; 0 without waits. */
    double noise;                  /* A smaller difference between them means nothing. */
    double effect; /* The difference, less what the run's length explains, times one log's calls. */
    double calls_factor; /* By which its calls grew, beyond the run's length. */
    double stalled,
        other_stalled;  /* In one log: the time of rare, long calls that the means leave out. */
    bool is_real;       /* It exceeds the noise. */
    bool is_by_waiting; /* Most of it is in the time that calls were blocked. */
};

void comparison_measure(struct comparison *comparison);

static inline uint32_t comparison_function(const struct comparison *comparison, uint32_t number)
{
    return comparison->by_stack      ? comparison->stacks.items[number].function
           : comparison->groups.name ? comparison->groups.items[number].function
                                     : number;
}

static inline bool comparison_has_calls(const struct comparison *comparison, uint32_t number)
{
    return profile_get(&comparison->ours, number, CALLS) ||
           profile_get(&comparison->other, number, CALLS);
}

/* Whether the time that calls were preempted is left out on both sides. */
static inline bool comparison_sets_preemption_apart(const struct comparison *comparison)
{
    return comparison->ours.sampled_time == TIME_UNPREEMPTED;
}

/* Needs another trace. */
struct change comparison_change(const struct comparison *comparison, uint32_t number);

/* In percent; NAN if a side has no calls or the other's took no time. */
double change_percent(struct change change);

void comparison_free(struct comparison *comparison);

#endif
