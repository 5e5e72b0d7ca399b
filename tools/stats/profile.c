#include "tools/stats/profile.h"

#include "tools/base/array.h"

#include <stdlib.h>

/* The calls of a function that lie inside no other call of it. */
struct outermost {
    uint64_t count, time;
    const struct thread *thread; /* Of the last one, */
    uint64_t end;                /* and when it ended. */
};

struct more {
    uint64_t clipped, lower_bounds, stalled, unmeasured;
    struct waits total, self;
};

enum {
    FLAGS_FOR_MORE =
        CALL_CLIPPED_START | CALL_CLIPPED_END | CALL_LOWER_BOUND | CALL_HOLDS_STALL | CALL_HAS_EXTRA
};

/* Returns whether it is one. */
static inline bool add_if_outermost(struct profile *profile, uint32_t function,
                                    const struct call *call, const struct thread *thread)
{
    while (function >= profile->outermost_count)
        ARRAY_ADD(profile->outermost, profile->outermost_count) = (struct outermost){0};
    struct outermost *outermost = &profile->outermost[function];
    if (call->start < outermost->end && outermost->thread == thread)
        return false;
    *outermost = (struct outermost){outermost->count + 1, outermost->time + call->end - call->start,
                                    thread, call->end};
    return true;
}

static struct more *more_of(struct profile *profile, struct figures *figures)
{
    if (!figures->more) {
        ARRAY_ADD(profile->more, profile->more_count) = (struct more){0};
        figures->more = (uint32_t)profile->more_count;
    }
    return &profile->more[figures->more - 1];
}

static void add_more(struct more *more, const struct call *call, const struct call_extra *extra,
                     bool is_outermost)
{
    more->clipped += !!(call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END));
    more->lower_bounds += !!(call->flags & CALL_LOWER_BOUND);
    more->stalled += !!(call->flags & CALL_HOLDS_STALL);
    waits_add(&more->self, &extra->self);
    if (is_outermost)
        waits_add(&more->total, &extra->total);
}

static inline void add_sample(struct profile *profile, const struct batch *batch,
                              const struct call *call, uint32_t number)
{
    const struct waits *waits = &call_extra(batch, call)->self;
    enum time_kind kind = profile->sampled_time;
    /* How long such a call sleeps depends on when the recording began or ended. */
    if (kind == TIME_UNPREEMPTED && call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END))
        kind = TIME_CPU;
    samples_add(&profile->samples[batch->thread->log], number,
                time_of_kind(kind, call->self, waits->blocked, waits->preempted),
                kind == TIME_CPU ? 0 : waits->blocked);
}

/* `is_plain` is a constant, and says that calls need not be grouped, sampled or counted as
 * unmeasured. */
__attribute__((always_inline)) static inline void
add_calls(struct profile *profile, const struct batch *batch, bool is_plain)
{
    /* Copies, which the compiler can keep in registers. */
    const uint32_t *renumbered = profile->renumbered;
    struct stacks *stacks = profile->stacks;
    const struct thread *thread = batch->thread;
    for (const struct call *call = batch->calls, *end = call + batch->call_count; call < end;
         call++) {
        uint32_t number = renumbered ? renumbered[call->function] : call->function;
        if (stacks)
            number = stacks_enter(stacks, call->depth, number);
        else if (!is_plain && profile->groups &&
                 (number = groups_enter(profile->groups, batch, call, number)) == NO_GROUP)
            continue;
        struct figures *figures = statistics_add_or_estimate(
            &profile->statistics, number, call->end - call->start, call->flags & CALL_ESTIMATED);
        if (!figures)
            continue;
        figures->self += call->self;
        bool is_outermost = stacks || add_if_outermost(profile, number, call, thread);
        if (call->flags & CALL_ESTIMATED_SELF)
            figures->self_is_estimated = true;
        if (call->flags & FLAGS_FOR_MORE)
            add_more(more_of(profile, figures), call, call_extra(batch, call), is_outermost);
        if (is_plain)
            continue;
        if (profile->has_waits && !thread->has_waits)
            more_of(profile, figures)->unmeasured++;
        if (profile->samples)
            add_sample(profile, batch, call, number);
    }
}

static void take(void *context, struct batch *batch)
{
    struct profile *profile = context;
    if (profile->watcher.take)
        profile->watcher.take(profile->watcher.context, batch);
    if (profile->groups || profile->samples || profile->has_waits != batch->thread->has_waits)
        add_calls(profile, batch, false);
    else
        add_calls(profile, batch, true);
}

void profile_measure(struct profile *profile, const struct trace *trace)
{
    profile->has_waits = trace->has_waits;
    if (profile->wants_percentiles)
        statistics_want_percentiles(&profile->statistics);
    if (profile->wants_samples)
        profile->samples =
            array_new(profile->log_count = trace->log_count, sizeof *profile->samples);
    do
        trace_walk(trace, (struct consumer){.take = take, .context = profile});
    while (!statistics_settle(&profile->statistics));
}

uint64_t profile_get(const struct profile *profile, uint32_t number, enum measure measure)
{
    if (profile->given)
        return profile->given[number][measure];
    const struct figures *figures = statistics_figures(&profile->statistics, number);
    const struct outermost *outermost =
        number < profile->outermost_count ? &profile->outermost[number] : NULL;
    static const struct more none;
    const struct more *more = figures->more ? &profile->more[figures->more - 1] : &none;
    uint64_t total = outermost ? outermost->time : figures->sum;
    switch (measure) {
    case TOTAL:
        return total;
    case CPU:
        return total - waits_time(&more->total);
    case BLOCKED:
        return more->total.blocked;
    case PREEMPTED:
        return more->total.preempted;
    case SELF_BLOCKED:
        return more->self.blocked;
    case SELF_PREEMPTED:
        return more->self.preempted;
    case ASSUMED:
        return more->total.assumed;
    case FAULTS:
        return more->total.faults;
    case MAJOR_FAULTS:
        return more->total.major_faults;
    case SELF_FAULTS:
        return more->self.faults;
    case SELF_MAJOR_FAULTS:
        return more->self.major_faults;
    case UNMEASURED_CALLS:
        return more->unmeasured;
    case ESTIMATED_CALLS:
        return figures->estimated;
    case SELF_IS_ESTIMATED:
        return figures->self_is_estimated || figures->estimated;
    case STALLED_CALLS:
        return more->stalled;
    case OUTERMOST_CALLS:
        return outermost ? outermost->count : figures->count;
    case SELF:
        return figures->self;
    case MEDIAN:
        return statistics_get(&profile->statistics, number, STAT_MEDIAN);
    case P99:
        return statistics_get(&profile->statistics, number, STAT_99);
    case LONGEST:
        return figures->max;
    case CLIPPED_CALLS:
        return more->clipped;
    case LOWER_BOUND_CALLS:
        return more->lower_bounds;
    default:
        return figures->count;
    }
}

uint64_t profile_time(const struct profile *profile, uint32_t number, enum measure measure,
                      enum time_kind kind)
{
    uint64_t wall = profile_get(profile, number, measure);
    if (kind == TIME_WALL)
        return wall;
    if (kind != TIME_UNPREEMPTED && profile_get(profile, number, UNMEASURED_CALLS))
        return 0;
    return time_of_kind(kind, wall,
                        profile_get(profile, number, measure == SELF ? SELF_BLOCKED : BLOCKED),
                        profile_get(profile, number, measure == SELF ? SELF_PREEMPTED : PREEMPTED));
}

void profile_free(struct profile *profile)
{
    free(profile->more);
    statistics_free(&profile->statistics);
    free(profile->outermost);
    for (size_t i = 0; i < profile->log_count; i++)
        samples_free(&profile->samples[i]);
    free(profile->samples);
}
