#include "fdr/base/hash.h"
#include "tools/base/array.h"
#include "tools/trace/functions/open_functions.h"
#include "tools/why/why.h"

#include <stdlib.h>
#include <sys/param.h>

/* The usual call is summed from about so many, spread over the logs. */
enum { SAMPLE_SIZE = 1000 };

/* Those of one function. */
struct usual_calls {
    struct call_tree tree;
    uint64_t longest, stride, seen;
    bool is_open;
};

/* A call whose callees are still to come. It is an incident, or else a usual call. */
struct open_call {
    uint32_t depth;
    struct incident *incident;
    struct parts_builder builder;
    struct usual_calls *usual;
};

struct collector {
    struct why *why;
    const struct thread *thread;
    struct incident **order, **next, **end; /* By thread and start; the next to come. */
    struct usual_calls **usual;             /* By function; NULL if they are not wanted. */
    struct open_call *open;                 /* Outermost first. */
    size_t open_count;
    struct open_functions stack;
};

static int in_order_of_walk(const void *a, const void *b)
{
    const struct incident *left = *(struct incident *const *)a,
                          *right = *(struct incident *const *)b;
    int order = ORDER(left->thread, right->thread);
    return order ? order : ORDER(left->start, right->start);
}

static void close_from(struct collector *collector, uint32_t depth)
{
    while (collector->open_count && collector->open[collector->open_count - 1].depth >= depth) {
        struct open_call *open = &collector->open[--collector->open_count];
        if (open->incident)
            open->incident->parts = parts_finish(&open->builder);
        else
            open->usual->is_open = false;
    }
}

/* A cut in time may have clipped a trigger's call. */
static bool is_call_of(const struct incident *incident, const struct call *call)
{
    return call->function == incident->function && call->start >= incident->start &&
           call->end <= incident->end &&
           (call->start == incident->start || call->flags & CALL_CLIPPED_START) &&
           (call->end == incident->end || call->flags & CALL_CLIPPED_END);
}

static void open_if_incident(struct collector *collector, const struct call *call)
{
    for (struct incident **at = collector->next;
         at < collector->end && (*at)->thread == collector->thread && (*at)->start <= call->start;
         at++) {
        struct incident *incident = *at;
        if (incident->end < call->start && at == collector->next)
            collector->next++;
        if (incident->is_found || !is_call_of(incident, call))
            continue;
        incident->is_found = true;
        incident->start = call->start;
        incident->end = call->end;
        for (uint32_t depth = call->depth; depth--;)
            ARRAY_ADD(incident->callers, incident->caller_count) = collector->stack.by_depth[depth];
        const struct trigger *trigger = incident->trigger;
        ARRAY_ADD(collector->open, collector->open_count) = (struct open_call){
            call->depth, incident,
            .builder = {call->start, call->end, .functions = collector->why->trace->functions,
                        .outline_end =
                            trigger ? trigger_outline_end(collector->why->trace, trigger) : 0}};
    }
}

static void open_if_usual(struct collector *collector, const struct call *call)
{
    struct usual_calls *usual = collector->usual[call->function];
    if (!usual || usual->is_open || call->end - call->start > usual->longest ||
        call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END))
        return;
    for (size_t i = 0; i < collector->open_count; i++)
        if (collector->open[i].incident &&
            collector->open[i].incident->function == call->function &&
            collector->open[i].depth < call->depth)
            return;
    /* A plain stride could fall in step with the program, and see one kind of call only. */
    if (usual->seen++ * HASH_FACTOR > UINT64_MAX / usual->stride)
        return;
    usual->is_open = true;
    ARRAY_ADD(collector->open, collector->open_count) =
        (struct open_call){call->depth, .usual = usual};
}

static void take(void *context, struct batch *batch)
{
    struct collector *collector = context;
    if (collector->thread != batch->thread)
        close_from(collector, 0);
    collector->thread = batch->thread;
    while (collector->next < collector->end && (*collector->next)->thread < batch->thread)
        collector->next++;
    const bool *wanted = collector->why->wanted;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        close_from(collector, call->depth);
        open_functions_enter(&collector->stack, call);
        if (wanted[call->function]) {
            open_if_incident(collector, call);
            open_if_usual(collector, call);
        }
        for (size_t i = 0; i < collector->open_count; i++) {
            struct open_call *open = &collector->open[i];
            if (open->incident)
                parts_add(&open->builder, batch, call, call->depth - open->depth);
            else
                call_tree_add(&open->usual->tree, call->depth - open->depth, call->function,
                              call->end - call->start,
                              call->flags & CALL_HAS_EXTRA ? &call_extra(batch, call)->total
                                                           : NULL);
        }
    }
}

static struct usual_calls *want_usual_calls(const struct why *why, const struct incident *incident)
{
    /* Of up to ten calls, the 90th percentile is the slowest. */
    const struct statistics *statistics = &why->statistics;
    uint64_t median = incident->usual.median,
             slowest = statistics_get(statistics, incident->function, STAT_MAX),
             longest = statistics_get(statistics, incident->function, STAT_90);
    struct usual_calls *usual = array_new(1, sizeof *usual);
    *usual = (struct usual_calls){.tree.long_call = UINT64_MAX,
                                  .longest = longest < slowest ? longest : median,
                                  .stride = 1 + incident->usual.count / SAMPLE_SIZE};
    return usual;
}

void collect_parts(struct why *why)
{
    size_t function_count = why->trace->function_count;
    struct collector collector = {why, .order = array_new(why->count, sizeof(struct incident *)),
                                  .usual = array_new(function_count, sizeof(struct usual_calls *))};
    memset(why->wanted, 0, function_count * sizeof *why->wanted);
    for (size_t i = 0; i < why->count; i++) {
        struct incident *incident = collector.order[i] = &why->incidents[i];
        why->wanted[incident->function] = true;
        if (incident->usual.count && !incident->usual_is_saved &&
            !collector.usual[incident->function])
            collector.usual[incident->function] = want_usual_calls(why, incident);
    }
    qsort(collector.order, why->count, sizeof(struct incident *), in_order_of_walk);
    collector.end = (collector.next = collector.order) + why->count;
    trace_walk(why->trace, (struct consumer){.take = take, .context = &collector});
    close_from(&collector, 0);

    size_t kept = 0;
    for (struct incident *incident = why->incidents; incident < why->incidents + why->count;
         incident++) {
        const struct usual_calls *usual = collector.usual[incident->function];
        if (incident->is_found && usual && !incident->usual_is_saved)
            compare_with_usual(incident, usual->tree.nodes, usual->tree.count);
        else if (incident->is_found)
            compare_with_usual(incident, incident->usual.nodes, incident->usual.node_count);
        free(incident->usual.nodes);
        if (incident->is_found)
            why->incidents[kept++] = *incident;
    }
    why->count = kept;
    for (size_t i = 0; i < function_count; i++) {
        if (collector.usual[i])
            call_tree_free(&collector.usual[i]->tree);
        free(collector.usual[i]);
    }
    free(collector.usual);
    free(collector.order);
    free(collector.open);
    free(collector.stack.by_depth);
}
