/* luge flame */
#include "tools/report/flame.h"

#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/output/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const struct usage usage = {
    "luge flame [LOG...] [OPTIONS]",
    "Draws a flame graph as an SVG with zoom and search, or prints folded stacks.",
    "  luge flame luge.xray -o flame.svg\n"
    "  luge flame luge.xray -f folded --under handle_request\n",
};

enum { SVG, FOLDED };

static int by_name(const void *a, const void *b, void *context)
{
    const struct flame *flame = context;
    const struct function *functions = flame->trace->functions;
    return strcmp(functions[flame->stacks.items[*(const uint32_t *)a].function].name,
                  functions[flame->stacks.items[*(const uint32_t *)b].function].name);
}

static void measure(struct flame *flame)
{
    flame->profile.stacks = &flame->stacks;
    profile_measure(&flame->profile, flame->trace);
    flame->own = array_new(flame->stacks.count, sizeof *flame->own);
    flame->order = array_new(flame->stacks.count, sizeof *flame->order);
    for (uint32_t i = 0; i < flame->stacks.count; i++) {
        flame->order[i] = i;
        flame->own[i] = profile_figures(&flame->profile, i)->of[TOTAL];
        if (flame->stacks.items[i].depth)
            flame->own[flame->stacks.items[i].parent] -= flame->own[i];
    }
    qsort_r(flame->order, flame->stacks.count, sizeof *flame->order, by_name, flame);
    stacks_nest(&flame->stacks, flame->order);
}

static void put_frame(struct text *path, const struct text *label)
{
    for (size_t i = 0; i < label->size; i++) {
        if (label->start[i] == ';')
            text_put(path, "\\x3b");
        else
            text_add(path, &label->start[i], 1);
    }
}

static void write_folded(const struct flame *flame, struct destination *destination)
{
    struct text lines = {0}, path = {0};
    size_t *path_sizes = array_new(flame->stacks.count, sizeof *path_sizes);
    for (size_t i = 0; i < flame->stacks.count; i++) {
        uint32_t number = flame->order[i];
        const struct stack *stack = &flame->stacks.items[number];
        path.size = stack->depth ? path_sizes[stack->parent] : 0;
        text_put(&path, stack->depth ? ";" : "");
        put_frame(&path, &flame->labels[stack->function]);
        path_sizes[number] = path.size;
        text_add(&lines, path.start, path.size);
        text_format(&lines, " %" PRIu64 "\n", flame->own[number]);
        destination_write_if_full(destination, &lines);
    }
    destination_write(destination, &lines);
    free(path_sizes);
    text_free(&path);
    text_free(&lines);
}

int flame_command(int argc, char **argv)
{
    struct trace_request request = {0};
    const char *output = NULL;
    int format = SVG;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output,
         "Write here; default: standard output, or flame.svg for an SVG on a terminal"},
        {"format f", "svg|folded", flag_choice, &format,
         "Default: svg. Folded stacks count nanoseconds"},
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    struct trace *trace = trace_open(&request);
    if (!trace)
        return EXIT_FAILURE;

    bool named_by_us = !output && format == SVG && isatty(STDOUT_FILENO);
    struct destination *destination =
        destination_open(named_by_us ? "flame.svg" : output, &request);
    struct flame flame = {
        .trace = trace, .title = request.logs.items[0], .labels = printable_labels(trace)};
    measure(&flame);
    (format == SVG ? flame_write_svg : write_folded)(&flame, destination);
    destination_close(destination);
    if (named_by_us)
        say("wrote flame.svg; open it in a browser");

    free(flame.own);
    free(flame.order);
    labels_free(flame.labels, trace);
    profile_free(&flame.profile);
    stacks_free(&flame.stacks);
    trace_close(trace);
    return 0;
}
