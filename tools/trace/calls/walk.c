/* The second reading of the logs, which feeds a consumer. */
#include "tools/base/array.h"
#include "tools/base/parallel.h"
#include "tools/trace/calls/cuts.h"
#include "tools/trace/calls/match.h"

#include <stdlib.h>

enum { RECENT_IDS = 2048 };

struct walk {
    const struct trace_source *source;
    const struct layouts *layouts;
    struct consumer consumer;
    const struct slice **slices;
    struct lane {
        _Alignas(64) struct match match;
        struct text cut_levels;
        const struct log_thread *thread; /* The last one, in whose image `recent` holds. */
        struct recent {
            uint32_t id, function;
        } *recent;
    } lanes[PARALLEL_LANES];
};

/* Turns ids into functions, and the log's times into the trace's. */
static void resolve_calls(struct lane *lane, const struct log_thread *thread)
{
    uint64_t shift = thread->log->to_trace_time;
    struct batch *batch = &lane->match.batch;
    if (!lane->thread || lane->thread->log != thread->log ||
        lane->thread->naming_image != thread->naming_image) {
        free(lane->recent);
        lane->recent = array_new(RECENT_IDS, sizeof *lane->recent);
    }
    lane->thread = thread;
    for (struct call *call = batch->calls, *end = call + batch->call_count; call < end; call++) {
        struct recent *recent = &lane->recent[call->function % RECENT_IDS];
        if (recent->id != call->function)
            *recent = (struct recent){call->function, function_of(thread, call->function)};
        call->function = recent->function;
        call->start += shift;
        call->end += shift;
    }
    for (size_t i = 0; i < batch->note_count; i++)
        batch->notes[i].time += shift;
}

static void prepare_batch(void *context, size_t job, size_t lane_number)
{
    struct walk *walk = context;
    struct lane *lane = &walk->lanes[lane_number];
    const struct slice *slice = walk->slices[job];
    struct batch *batch = &lane->match.batch;
    match_in_full(&lane->match, slice, walk->source->step);
    resolve_calls(lane, slice->thread);
    if (walk->source->cuts)
        cut_batch(walk->source->cuts, slice, batch, &lane->cut_levels);
    batch->thread = slice->thread->shown;
    batch->layouts = walk->layouts;
    batch->lane = lane_number;
    batch->output.size = 0;
    if (walk->consumer.prepare)
        walk->consumer.prepare(walk->consumer.context, batch);
}

static void take_batch(void *context, size_t job, size_t lane_number)
{
    struct walk *walk = context;
    done_with_edges(walk->slices[job]);
    if (walk->consumer.take)
        walk->consumer.take(walk->consumer.context, &walk->lanes[lane_number].match.batch);
}

static bool passes(batch_filter *wants, void *context, const struct slice *slice)
{
    const struct log_thread *thread = slice->thread;
    const struct log *log = thread->log;
    /* A thread's last wait lasts until the log ends. */
    bool is_last = slice == thread->slices + thread->slice_count - 1;
    uint64_t end = is_last || orphans_before(slice) ? log->span.end : slice->span.end;
    for (const struct edge *edge = slice->edges; edge < slice->edges + slice->edge_count; edge++)
        end = edge->kind == EDGE_ENTRY && end_of_edge(edge) > end ? end_of_edge(edge) : end;
    done_with_edges(slice);
    return wants(context, thread->shown, clamp_to(log->span, slice->floor) + log->to_trace_time,
                 end + log->to_trace_time);
}

size_t call_values(const struct batch *batch, const struct call *call,
                   struct value values[FDR_FIELDS_MAX])
{
    size_t count = 0;
    for (const struct payload *payload = call_extra(batch, call)->first_payload; payload;
         payload = payload->next)
        count +=
            values_decode(batch->layouts, payload->data, values + count, FDR_FIELDS_MAX - count);
    return count;
}

void trace_walk(const struct trace *trace, struct consumer consumer)
{
    trace_walk_some(trace, consumer, NULL);
}

void trace_walk_some(const struct trace *trace, struct consumer consumer, batch_filter *wants)
{
    const struct trace_source *source = trace->source;
    struct walk walk = {.source = source, .layouts = &trace->layouts, .consumer = consumer};
    size_t count = 0;
    for (const struct log *log = source->logs; log < source->logs + source->log_count; log++)
        for (size_t i = 0; i < log->slice_count; i++)
            if (slice_is_wanted(&log->slices[i]) &&
                (!wants || passes(wants, consumer.context, &log->slices[i])))
                ARRAY_ADD(walk.slices, count) = &log->slices[i];
    parallel_run(&(struct jobs){count, prepare_batch, take_batch, &walk, "working"});
    for (size_t i = 0; i < PARALLEL_LANES; i++) {
        match_free(&walk.lanes[i].match);
        text_free(&walk.lanes[i].cut_levels);
        free(walk.lanes[i].recent);
    }
    free(walk.slices);
}
