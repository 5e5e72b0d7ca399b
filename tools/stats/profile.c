#include "tools/stats/profile.h"

#include "tools/base/array.h"

#include <stdlib.h>

/* The calls of a function that lie inside no other call of it. */
struct outermost {
    uint64_t count, time;
    const struct thread *thread; /* Of the last one, */
    uint64_t end;                /* and when it ended. */
};

static void add_if_outermost(struct profile *profile, uint32_t function, const struct call *call,
                             const struct thread *thread)
{
    while (function >= profile->outermost_count)
        ARRAY_ADD(profile->outermost, profile->outermost_count) = (struct outermost){0};
    struct outermost *outermost = &profile->outermost[function];
    if (call->start >= outermost->end || outermost->thread != thread)
        *outermost = (struct outermost){
            outermost->count + 1, outermost->time + call->end - call->start, thread, call->end};
}

static void take(void *context, struct batch *batch)
{
    struct profile *profile = context;
    /* Copies, which the compiler can keep in registers. */
    const uint32_t *renumbered = profile->renumbered;
    struct stacks *stacks = profile->stacks;
    const struct thread *thread = batch->thread;
    struct samples *samples = profile->samples ? &profile->samples[thread->log] : NULL;
    for (const struct call *call = batch->calls, *end = call + batch->call_count; call < end;
         call++) {
        uint32_t number = renumbered ? renumbered[call->function] : call->function;
        if (stacks)
            number = stacks_enter(stacks, call->depth, number);
        struct figures *figures =
            statistics_add(&profile->statistics, number, call->end - call->start);
        if (!figures)
            continue;
        figures->self += call->self;
        if (call->flags) {
            figures->clipped += !!(call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END));
            figures->lower_bounds += !!(call->flags & CALL_LOWER_BOUND);
        }
        if (!stacks)
            add_if_outermost(profile, number, call, thread);
        if (samples)
            samples_add(samples, number, call->self);
    }
}

void profile_measure(struct profile *profile, const struct trace *trace)
{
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
    const struct figures *figures = statistics_figures(&profile->statistics, number);
    const struct outermost *outermost =
        number < profile->outermost_count ? &profile->outermost[number] : NULL;
    switch (measure) {
    case TOTAL:
        return outermost ? outermost->time : figures->sum;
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
        return figures->clipped;
    case LOWER_BOUND_CALLS:
        return figures->lower_bounds;
    default:
        return figures->count;
    }
}

void profile_free(struct profile *profile)
{
    statistics_free(&profile->statistics);
    free(profile->outermost);
    for (size_t i = 0; i < profile->log_count; i++)
        samples_free(&profile->samples[i]);
    free(profile->samples);
}
