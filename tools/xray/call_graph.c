#include "tools/xray/call_graph.h"

#include "tools/base/array.h"
#include "tools/xray/common.h"

#include <stdlib.h>

struct builder {
    struct call_graph *graph;
    const uint32_t *vertex_of;
    bool times_edges, times_vertices;
    uint32_t *callers; /* By depth. */
    size_t caller_count;
    uint64_t clipped_calls;
};

static void add_calls(void *context, struct batch *batch)
{
    struct builder *builder = context;
    struct call_graph *graph = builder->graph;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        struct graph_edge edge = {builder->callers[call->depth],
                                  builder->vertex_of[call->function]};
        if (call->depth + 1 == builder->caller_count)
            ARRAY_ADD(builder->callers, builder->caller_count) = ROOT_VERTEX;
        builder->callers[call->depth + 1] = edge.callee;
        uint32_t number = call_graph_find(graph, edge);
        if (!number) {
            ARRAY_ADD(graph->edges, graph->edge_count) = edge;
            number = (uint32_t)graph->edge_count;
            table_set(&graph->edge_numbers, (uint64_t)edge.caller << 32 | edge.callee, number);
        }
        builder->clipped_calls += !is_whole(call);
        if (is_whole(call) && builder->times_edges)
            count_call(&graph->of_edges, number - 1, call);
        if (is_whole(call) && builder->times_vertices)
            count_call(&graph->of_vertices, edge.callee, call);
    }
}

void call_graph_build(struct call_graph *graph, const struct trace *trace,
                      const uint32_t *vertex_of, struct graph_style style)
{
    *graph = (struct call_graph){.ticks_per_unit = ticks_per_unit(trace)};
    struct builder builder = {graph, vertex_of, .times_edges = style.edge_label || style.edge_color,
                              .times_vertices = style.vertex_label || style.vertex_color};
    ARRAY_ADD(builder.callers, builder.caller_count) = ROOT_VERTEX;
    if (is_percentile(style.edge_label) || is_percentile(style.edge_color))
        statistics_want_percentiles(&graph->of_edges);
    if (is_percentile(style.vertex_label) || is_percentile(style.vertex_color))
        statistics_want_percentiles(&graph->of_vertices);
    for (bool settled = false; !settled;) {
        builder.clipped_calls = 0;
        trace_walk(trace, (struct consumer){NULL, add_calls, &builder});
        settled = statistics_settle(&graph->of_edges);
        settled &= statistics_settle(&graph->of_vertices);
    }
    if (builder.times_edges || builder.times_vertices)
        say_left_out(builder.clipped_calls);
    free(builder.callers);
}

void call_graph_free(struct call_graph *graph)
{
    free(graph->edges);
    table_free(&graph->edge_numbers);
    statistics_free(&graph->of_edges);
    statistics_free(&graph->of_vertices);
}
