/* `luge graph` */
#include "tools/base/array.h"
#include "tools/commands.h"
#include "tools/xray/call_graph.h"
#include "tools/xray/common.h"
#include "tools/xray/dot.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* How edges, or vertices, are drawn. */
struct look {
    const struct statistics *statistics;
    enum statistic label, color;
    uint64_t ticks_per_unit;
    double most; /* Of the colour's statistic. */
};

static const struct usage usage = {
    "luge graph [LOG...] [OPTIONS]",
    "Prints who calls whom, for Graphviz, as llvm-xray does.",
    "  luge graph luge.xray --edge-label count --color-vertices sum | dot -Tsvg > calls.svg\n",
};

static struct look look_of(const struct call_graph *graph, const struct statistics *statistics,
                           enum statistic label, enum statistic color)
{
    struct look look = {statistics, label, color, graph->ticks_per_unit, 0};
    for (uint32_t group = 0; group < statistics->group_count; group++)
        look.most = fmax(look.most, statistic_in_units(statistics, group, color, 1));
    return look;
}

static void add_value(struct text *out, const struct look *look, uint32_t group)
{
    double value = statistic_in_units(look->statistics, group, look->label, look->ticks_per_unit);
    if (look->label && !isnan(value))
        text_format(out, look->label == STAT_COUNT ? "%.0f" : "%e", value);
}

static void end_line(struct text *out, const struct look *look, uint32_t group)
{
    double value = statistic_in_units(look->statistics, group, look->color, 1);
    if (look->color)
        text_format(out, "\" color=\"#%06" PRIX32,
                    heat_color(value > 0 ? sqrt(value / look->most) : 0));
    text_put(out, "\"];\n");
}

/* A vertex goes by its function's id, unless another process has taken that for something else. */
static uint32_t *number_vertices(const struct trace *trace)
{
    uint32_t *numbers = array_new(trace->function_count + 1, sizeof *numbers), spare = 0;
    struct table taken = {0};
    for (size_t i = 0; i < trace->function_count; i++)
        spare = MAX(spare, trace->functions[i].id);
    for (size_t i = 0; i < trace->function_count; i++) {
        numbers[i + 1] =
            table_get(&taken, trace->functions[i].id) ? ++spare : trace->functions[i].id;
        table_set(&taken, trace->functions[i].id, 1);
    }
    table_free(&taken);
    return numbers;
}

static void print_graph(const struct trace *trace, const struct trace_request *request,
                        const struct call_graph *graph, struct graph_style style,
                        struct destination *destination)
{
    uint32_t *numbers = number_vertices(trace);
    bool *called = array_new(trace->function_count + 1, sizeof *called);
    struct text out = {0}, name = {0};
    text_put(&out,
             style.vertex_label ? "digraph xray {\nnode [shape=record];\n" : "digraph xray {\n");
    struct look look = look_of(graph, &graph->of_edges, style.edge_label, style.edge_color);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        struct graph_edge edge = graph->edges[i];
        called[edge.callee] = true;
        text_format(&out, "F%" PRIu32 " -> F%" PRIu32 " [label=\"", numbers[edge.caller],
                    numbers[edge.callee]);
        add_value(&out, &look, i);
        end_line(&out, &look, i);
        destination_write_if_full(destination, &out);
    }
    look = look_of(graph, &graph->of_vertices, style.vertex_label, style.vertex_color);
    for (uint32_t vertex = 1; vertex <= trace->function_count; vertex++) {
        if (!called[vertex])
            continue;
        name.size = 0;
        add_whole_name(&name, &trace->functions[vertex - 1], request);
        text_format(&out, "F%" PRIu32 " [label=\"%s", numbers[vertex], look.label ? "{" : "");
        dot_text(&out, (struct bytes){name.start, name.size}, DOT_NAME_WIDTH, look.label);
        text_add(&out, "|", look.label != STAT_NONE);
        add_value(&out, &look, vertex);
        text_add(&out, "}", look.label != STAT_NONE);
        end_line(&out, &look, vertex);
        destination_write_if_full(destination, &out);
    }
    text_put(&out, "}\n");
    destination_write(destination, &out);
    text_free(&out);
    text_free(&name);
    free(called);
    free(numbers);
}

int graph_command(int argc, char **argv)
{
    struct trace_request request = {0};
    struct graph_style style = {0};
    const char *output = NULL;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here, not to standard output"},
        {"edge-label e", GRAPH_STATISTICS, flag_choice, &style.edge_label, "Label edges with this"},
        {"vertex-label v", GRAPH_STATISTICS, flag_choice, &style.vertex_label,
         "Label vertices with this"},
        {"color-edges c", GRAPH_STATISTICS, flag_choice, &style.edge_color, "Colour edges by this"},
        {"color-vertices b", GRAPH_STATISTICS, flag_choice, &style.vertex_color,
         "Colour vertices by this"},
        NEEDLESS_FLAGS(""),
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    struct destination *destination = destination_open(output, &request);
    struct trace *trace = open_in_ticks(&request);
    uint32_t *vertex_of = array_new(trace->function_count, sizeof *vertex_of);
    for (uint32_t i = 0; i < trace->function_count; i++)
        vertex_of[i] = i + 1;
    struct call_graph graph;
    call_graph_build(&graph, trace, vertex_of, style);
    print_graph(trace, &request, &graph, style, destination);
    destination_close(destination);
    call_graph_free(&graph);
    free(vertex_of);
    trace_close(trace);
    return EXIT_SUCCESS;
}
