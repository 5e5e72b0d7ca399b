/* Who calls whom, with the durations of each vertex and edge. */
#ifndef TOOLS_XRAY_CALL_GRAPH_H
#define TOOLS_XRAY_CALL_GRAPH_H

#include "tools/base/table.h"
#include "tools/stats/statistics.h"
#include "tools/trace/trace.h"

/* The caller of outermost calls. */
enum { ROOT_VERTEX = 0 };

/* Each is an enum statistic. */
struct graph_style {
    int edge_label, edge_color, vertex_label, vertex_color;
};

#define GRAPH_STATISTICS "none|" STATISTIC_NAMES

struct call_graph {
    struct graph_edge {
        uint32_t caller, callee;
    } *edges;
    size_t edge_count;
    struct table edge_numbers;
    struct statistics of_edges, of_vertices;
    uint64_t ticks_per_unit;
};

/* `vertex_of` gives each function a vertex above the root. Works out what the style shows. */
void call_graph_build(struct call_graph *graph, const struct trace *trace,
                      const uint32_t *vertex_of, struct graph_style style);
void call_graph_free(struct call_graph *graph);

/* Its index plus 1, or 0. */
static inline uint32_t call_graph_find(const struct call_graph *graph, struct graph_edge edge)
{
    return table_get(&graph->edge_numbers, (uint64_t)edge.caller << 32 | edge.callee);
}

#endif
