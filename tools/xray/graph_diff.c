/* `luge graph-diff` */
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/xray/call_graph.h"
#include "tools/xray/common.h"
#include "tools/xray/dot.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum side { BEFORE, AFTER, SIDES };

/* Functions of the two logs are the same if their raw names are. */
struct diff {
    struct trace_request request;
    struct graph_style style;
    uint64_t name_width;
    struct trace *traces[SIDES];
    struct call_graph graphs[SIDES];
    struct vertex {
        const struct function *function;
        struct text name;
        bool present[SIDES];
    } *vertices;
    size_t vertex_count;
    struct table by_name;
    struct destination *destination;
    struct text out;
};

/* An edge or a vertex on both sides. */
struct pair {
    const struct statistics *statistics[SIDES]; /* NULL where it is absent. */
    uint32_t groups[SIDES];
};

static const struct usage usage = {
    "luge graph-diff BEFORE AFTER [OPTIONS]",
    "Prints how the call graphs of two logs differ, for Graphviz, as llvm-xray does.",
    "  luge graph-diff luge.xray.old luge.xray -e sum -c sum | dot -Tsvg > change.svg\n",
};

static uint32_t vertex_for(struct diff *diff, const struct function *function)
{
    uint64_t key = table_hash(function->raw_name, strlen(function->raw_name));
    for (uint32_t vertex; (vertex = table_get(&diff->by_name, key)); key++)
        if (!strcmp(diff->vertices[vertex].function->raw_name, function->raw_name))
            return vertex;
    table_set(&diff->by_name, key, (uint32_t)diff->vertex_count);
    ARRAY_ADD(diff->vertices, diff->vertex_count) = (struct vertex){.function = function};
    add_whole_name(&diff->vertices[diff->vertex_count - 1].name, function, &diff->request);
    return (uint32_t)diff->vertex_count - 1;
}

static void read_side(struct diff *diff, enum side side, const char *instr_map)
{
    struct trace_request request = diff->request;
    request.logs = (struct words){request.logs.items + side, 1};
    request.instr_map = instr_map ? instr_map : request.instr_map;
    const struct trace *trace = diff->traces[side] = open_in_ticks(&request);
    uint32_t *vertex_of = array_new(trace->function_count, sizeof *vertex_of);
    for (size_t i = 0; i < trace->function_count; i++)
        vertex_of[i] = vertex_for(diff, &trace->functions[i]);
    struct call_graph *graph = &diff->graphs[side];
    call_graph_build(graph, trace, vertex_of, diff->style);
    for (size_t i = 0; i < graph->edge_count; i++)
        diff->vertices[graph->edges[i].callee].present[side] = true;
    free(vertex_of);
}

static bool is_on_both_sides(const struct pair *pair)
{
    return pair->statistics[BEFORE] && pair->statistics[AFTER];
}

/* 0.5 for half as much again. */
static double change_of(const struct diff *diff, const struct pair *pair, enum statistic statistic)
{
    double values[SIDES] = {0};
    for (int side = BEFORE; side < SIDES && is_on_both_sides(pair); side++)
        values[side] = statistic_in_units(pair->statistics[side], pair->groups[side], statistic,
                                          diff->graphs[side].ticks_per_unit);
    return !islessgreater(values[AFTER], values[BEFORE]) ? 0 : values[AFTER] / values[BEFORE] - 1;
}

static void add_color(struct diff *diff, const char *key, const struct pair *pair,
                      enum statistic statistic)
{
    uint32_t color = !pair->statistics[BEFORE]  ? 0x00ff00
                     : !pair->statistics[AFTER] ? 0xff0000
                                                : change_color(change_of(diff, pair, statistic));
    if (statistic == STAT_NONE && is_on_both_sides(pair))
        text_format(&diff->out, " %s=\"black\"", key);
    else
        text_format(&diff->out, " %s=\"#%06" PRIX32 "\"", key, color);
}

static void add_name(struct diff *diff, uint32_t vertex, size_t width, bool in_record)
{
    const struct text *name = &diff->vertices[vertex].name;
    dot_text(&diff->out, (struct bytes){name->start, name->size}, width, in_record);
}

static void print_edge(struct diff *diff, struct graph_edge edge)
{
    struct text *out = &diff->out;
    struct pair pair;
    for (int side = BEFORE; side < SIDES; side++) {
        uint32_t number = call_graph_find(&diff->graphs[side], edge);
        pair.statistics[side] = number ? &diff->graphs[side].of_edges : NULL;
        pair.groups[side] = number - 1;
    }
    text_format(out, "F%" PRIu32 " -> F%" PRIu32 " [tooltip=\"", edge.caller, edge.callee);
    add_name(diff, edge.caller, SIZE_MAX, false);
    text_put(out, " -> ");
    add_name(diff, edge.callee, SIZE_MAX, false);
    text_put(out, "\" label=\"");
    if (diff->style.edge_label && is_on_both_sides(&pair))
        text_format(out, "%.2f%%", 100 * change_of(diff, &pair, diff->style.edge_label));
    text_put(out, "\"");
    add_color(diff, "color", &pair, diff->style.edge_color);
    add_color(diff, "labelfontcolor", &pair, diff->style.edge_color);
    double change = change_of(diff, &pair, diff->style.edge_color);
    text_format(out, " penwidth=%.2f]\n", isfinite(change) ? fmax(change, 1) : 1);
    destination_write_if_full(diff->destination, out);
}

static void print_vertex(struct diff *diff, uint32_t vertex)
{
    struct text *out = &diff->out;
    struct pair pair = {.groups = {vertex, vertex}};
    for (int side = BEFORE; side < SIDES; side++)
        pair.statistics[side] =
            diff->vertices[vertex].present[side] ? &diff->graphs[side].of_vertices : NULL;
    if (!pair.statistics[BEFORE] && !pair.statistics[AFTER])
        return;
    bool has_value = diff->style.vertex_label && is_on_both_sides(&pair);
    text_format(out, "F%" PRIu32 " [label=\"%s", vertex, has_value ? "{" : "");
    add_name(diff, vertex, diff->name_width, diff->style.vertex_label);
    if (has_value)
        text_format(out, "|%.2f%%}", 100 * change_of(diff, &pair, diff->style.vertex_label));
    text_put(out, "\"");
    add_color(diff, "color", &pair, diff->style.vertex_color);
    text_put(out, "]\n");
    destination_write_if_full(diff->destination, out);
}

static void print_diff(struct diff *diff)
{
    text_put(&diff->out, "digraph xrayDiff {\n");
    text_put(&diff->out, diff->style.vertex_label ? "node [shape=record]\n" : "");
    for (int side = BEFORE; side < SIDES; side++)
        for (size_t i = 0; i < diff->graphs[side].edge_count; i++)
            if (side == BEFORE ||
                !call_graph_find(&diff->graphs[BEFORE], diff->graphs[side].edges[i]))
                print_edge(diff, diff->graphs[side].edges[i]);
    text_put(&diff->out, "F0 [label=\"F0\"]\n");
    for (uint32_t vertex = ROOT_VERTEX + 1; vertex < diff->vertex_count; vertex++)
        print_vertex(diff, vertex);
    text_put(&diff->out, "}\n");
    destination_write(diff->destination, &diff->out);
}

static void free_diff(struct diff *diff)
{
    for (int side = BEFORE; side < SIDES; side++) {
        call_graph_free(&diff->graphs[side]);
        trace_close(diff->traces[side]);
    }
    for (size_t i = 0; i < diff->vertex_count; i++)
        text_free(&diff->vertices[i].name);
    free(diff->vertices);
    table_free(&diff->by_name);
    text_free(&diff->out);
}

int graph_diff_command(int argc, char **argv)
{
    struct diff diff = {.name_width = DOT_NAME_WIDTH};
    struct graph_style *style = &diff.style;
    const char *output = NULL, *maps[SIDES] = {0};
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here, not to standard output"},
        {"edge-label e", GRAPH_STATISTICS, flag_choice, &style->edge_label,
         "Label edges with the change in this"},
        {"vertex-label v", GRAPH_STATISTICS, flag_choice, &style->vertex_label,
         "Label vertices with the change in this"},
        {"edge-color c", GRAPH_STATISTICS, flag_choice, &style->edge_color,
         "Colour edges by the change in this"},
        {"vertex-color b", GRAPH_STATISTICS, flag_choice, &style->vertex_color,
         "Colour vertices by the change in this"},
        {"vertex-label-trun t", "N", flag_count, &diff.name_width,
         "Cut names to N bytes; default 40"},
        {"instr-map-1 m1", "FILE", flag_text, &maps[BEFORE], "As --instr_map, for BEFORE alone"},
        {"instr-map-2 m2", "FILE", flag_text, &maps[AFTER], "As --instr_map, for AFTER alone"},
        NEEDLESS_FLAGS(
            " keep-going-1 k1 keep-going-2 k2 deduce-sibling-calls-1 d1 deduce-sibling-calls-2 d2"),
        {0},
    };
    trace_request_parse(&diff.request, argc, argv, &usage, flags);
    if (diff.request.logs.count != SIDES)
        fail(EXIT_USAGE, "name two logs: %s", usage.synopsis);
    struct trace_request inputs = {.instr_map = diff.request.instr_map};
    for (int side = BEFORE; side < SIDES; side++) {
        words_add(&inputs.logs, diff.request.logs.items[side]);
        if (maps[side])
            words_add(&inputs.logs, maps[side]);
    }
    diff.destination = destination_open(output, &inputs);
    free(inputs.logs.items);

    ARRAY_ADD(diff.vertices, diff.vertex_count) = (struct vertex){0};
    text_put(&diff.vertices[ROOT_VERTEX].name, "F0");
    for (int side = BEFORE; side < SIDES; side++)
        read_side(&diff, side, maps[side]);
    print_diff(&diff);
    destination_close(diff.destination);
    free_diff(&diff);
    return EXIT_SUCCESS;
}
