/* What the budget's switches mean for functions and their callers. */
#include "tools/base/array.h"
#include "tools/trace/functions/open_functions.h"
#include "tools/trace/functions/registry.h"
#include "tools/trace/source.h"

#include <stdlib.h>

static int by_function_and_time(const void *left, const void *right)
{
    const struct budget_switch *a = left, *b = right;
    return a->function != b->function ? ORDER(a->function, b->function)
           : a->ticks != b->ticks     ? ORDER(a->ticks, b->ticks)
                                      : ORDER(a->on, b->on);
}

static void read_block(struct trace *trace, struct log *log, const struct fdr_block *block)
{
    const struct fdr_budget_block *head = (const void *)block->payload;
    uint32_t function = register_function(trace, log, head->image, head->id), id;
    uint64_t time = clamp_to(log->span, time_of(log->scale, head->ticks)) + log->to_trace_time;
    struct budget_switch item = {time, head->ticks, function, head->on};
    ARRAY_ADD(trace->switches, trace->switch_count) = item;
    trace->functions[function].partial = true;
    for (size_t at = sizeof *head; at + sizeof id <= block->size; at += sizeof id) {
        memcpy(&id, block->payload + at, sizeof id);
        function = register_function(trace, log, head->image, id);
        trace->functions[function].calls_partial = true;
    }
}

/* Adds the time that a function was off to its `off_share`, and returns the time that the log
 * covers. */
static uint64_t read_switches(struct trace *trace, struct log *log)
{
    size_t first = trace->switch_count;
    for (size_t i = 0; i < log->file.block_count; i++)
        if (log->file.blocks[i].type == FDR_BLOCK_BUDGET)
            read_block(trace, log, &log->file.blocks[i]);
    struct span window = window_in_trace_time(log);
    if (first < trace->switch_count)
        qsort(trace->switches + first, trace->switch_count - first, sizeof *trace->switches,
              by_function_and_time);
    for (size_t i = first; i < trace->switch_count; i++) {
        const struct budget_switch *item = &trace->switches[i];
        bool is_last = i + 1 == trace->switch_count || item[1].function != item->function;
        if (!item->on)
            trace->functions[item->function].off_share += (double)time_within(
                window, (struct span){item->time, is_last ? UINT64_MAX : item[1].time});
    }
    return window.end - window.start;
}

struct search {
    struct function *functions;
    struct open_functions open;
};

static void mark_callers(void *context, struct batch *batch)
{
    struct search *search = context;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        open_functions_enter(&search->open, call);
        if (call->depth && search->functions[call->function].partial)
            search->functions[search->open.by_depth[call->depth - 1]].calls_partial = true;
    }
}

void read_budgets(struct trace *trace)
{
    struct trace_source *source = trace->source;
    uint64_t covered = 0;
    trace->switch_count = 0;
    for (size_t i = 0; i < trace->function_count; i++)
        trace->functions[i].off_share = 0;
    for (struct log *log = source->logs; log < source->logs + source->log_count; log++)
        covered += read_switches(trace, log);
    for (struct function *function = trace->functions;
         function < trace->functions + trace->function_count; function++)
        function->off_share = covered ? function->off_share / (double)covered : 0;
    if (!trace->switch_count || source->request.clock == TRACE_TICKS)
        return;
    struct search search = {.functions = trace->functions};
    trace_walk(trace, (struct consumer){.take = mark_callers, .context = &search});
    free(search.open.by_depth);
}
