#include "tools/base/array.h"
#include "tools/trace/functions/open_functions.h"
#include "tools/why/why.h"

#include <stdlib.h>

struct census {
    struct why *why;
    struct open_functions open;
};

static uint64_t length_of(struct slow_call_place place)
{
    return place.end - place.start;
}

static void keep_if_slow(struct tally *tally, uint64_t top, uint32_t caller)
{
    uint64_t length = length_of(tally->last);
    if (tally->slowest_count < top)
        ARRAY_ADD(tally->slowest, tally->slowest_count) = tally->last;
    else if (length <= length_of(tally->slowest[top - 1]))
        return;
    size_t at = tally->slowest_count - 1;
    for (; at && length_of(tally->slowest[at - 1]) < length; at--)
        tally->slowest[at] = tally->slowest[at - 1];
    tally->slowest[at] = tally->last;
    if (!at)
        tally->caller = caller;
}

static void note_habits(struct tally *tallies, const struct batch *batch, const struct call *call,
                        uint32_t caller)
{
    struct tally *tally = &tallies[call->function];
    tally->time += call->end - call->start;
    if (!call->flags && !call->note_count && !tally->names_a_wait)
        return;
    tally->has_values |= call_has_payloads(batch, call);
    const struct call_extra *extra = call_extra(batch, call);
    tally->blocked += extra->total.blocked;
    tally->self_blocked += extra->self.blocked;
    tally->blocked_calls += extra->total.blocked != 0;
    if (!tally->names_a_wait)
        return;
    uint64_t waited = batch->thread->has_waits ? extra->total.blocked : call->self;
    tally->in_named_waits += waited;
    if (caller != NO_CALLER)
        tallies[caller].in_named_waits += waited;
}

static void take(void *context, struct batch *batch)
{
    struct census *census = context;
    struct why *why = census->why;
    bool is_first_round = !why->statistics.counted;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        open_functions_enter(&census->open, call);
        if (why->wanted && !why->wanted[call->function])
            continue;
        struct tally *tally = &why->tallies[call->function];
        if (call->start < tally->last.end && tally->last.thread == batch->thread)
            continue;
        tally->last = (struct slow_call_place){batch->thread, call->start, call->end};
        uint64_t length = call->end - call->start;
        if (!(call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END | CALL_ESTIMATED)) &&
            length < tally->limit)
            statistics_add(&why->statistics, call->function, length);
        if (!is_first_round)
            continue;
        uint32_t caller = call->depth ? census->open.by_depth[call->depth - 1] : NO_CALLER;
        keep_if_slow(tally, why->top, caller);
        if (why->guesses)
            note_habits(why->tallies, batch, call, caller);
    }
}

void take_census(struct why *why)
{
    const struct trace *trace = why->trace;
    why->tallies = array_new(trace->function_count, sizeof *why->tallies);
    for (size_t i = 0; i < trace->function_count; i++)
        why->tallies[i] =
            (struct tally){.limit = UINT64_MAX,
                           .names_a_wait = why->guesses && names_a_wait(trace->functions[i].name)};
    /* Triggers' files are full of slow calls. */
    for (const struct trigger *trigger = trace->triggers;
         trigger < trace->triggers + trace->trigger_count; trigger++) {
        uint64_t *limit = &why->tallies[trigger->function].limit;
        *limit = trigger->end - trigger->start < *limit ? trigger->end - trigger->start : *limit;
    }
    struct census census = {.why = why};
    statistics_want_percentiles(&why->statistics);
    do {
        for (size_t i = 0; i < trace->function_count; i++)
            why->tallies[i].last.thread = NULL;
        trace_walk(trace, (struct consumer){.take = take, .context = &census});
    } while (!statistics_settle(&why->statistics));
    free(census.open.by_depth);
}
