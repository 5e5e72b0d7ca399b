/* luge flame */
#include "tools/report/flame.h"

#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/output/folded.h"
#include "tools/output/labels.h"
#include "tools/report/sides.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static const struct usage usage = {
    "luge flame [LOG...] [OPTIONS]",
    "Draws a flame graph as an SVG with zoom and search, or prints folded stacks.",
    "  luge flame luge.xray -o flame.svg\n"
    "  luge flame luge.xray --time cpu -o running.svg\n"
    "  luge flame after.xray --diff before.xray -o change.svg\n"
    "  luge flame luge.xray -f folded --under handle_request\n",
};

enum { SVG, FOLDED };

static int by_name(const void *a, const void *b, void *context)
{
    const struct comparison *comparison = context;
    return strcmp(
        comparison->functions[comparison_function(comparison, *(const uint32_t *)a)].name,
        comparison->functions[comparison_function(comparison, *(const uint32_t *)b)].name);
}

static void measure(struct flame *flame)
{
    struct comparison *comparison = &flame->comparison;
    comparison_measure(comparison);
    flame->labels = printable_labels(comparison->functions, comparison->function_count);
    flame->order = numbers_below(comparison->count);
    qsort_r(flame->order, comparison->count, sizeof *flame->order, by_name, comparison);
    stacks_nest(&comparison->stacks, flame->order);
}

/* By stack: its time outside the children that the cuts keep. */
static uint64_t *own_times(const struct comparison *comparison, const struct profile *profile)
{
    const struct stacks *stacks = &comparison->stacks;
    uint64_t *own = array_new(stacks->count, sizeof *own);
    for (uint32_t i = 0; i < stacks->count; i++) {
        own[i] = profile_time(profile, i, TOTAL, comparison->time_kind);
        if (stacks->items[i].depth)
            own[stacks->items[i].parent] -= MIN(own[i], own[stacks->items[i].parent]);
    }
    return own;
}

struct folding {
    const struct text *labels;
    uint64_t *own[FOLDED_NUMBERS_MAX]; /* With --diff, the other trace's first. */
    size_t count;
};

static void put_frame(void *context, struct text *text, const struct stack *stack)
{
    const struct text *label = &((const struct folding *)context)->labels[stack->function];
    text_add(text, label->start, label->size);
}

static bool get_numbers(void *context, uint32_t stack, uint64_t *numbers)
{
    const struct folding *folding = context;
    for (size_t i = 0; i < folding->count; i++)
        numbers[i] = folding->own[i][stack];
    return true;
}

/* Folded stacks have no place for a mark: in a name it would split that function's frames. */
static void mention_lower_bounds(const struct flame *flame)
{
    enum { NAMED_MAX = 5 };
    const struct comparison *comparison = &flame->comparison;
    bool *seen = array_new(comparison->function_count, sizeof *seen);
    struct text names = {0};
    size_t count = 0;
    for (uint32_t i = 0; i < comparison->count; i++) {
        uint32_t function = comparison_function(comparison, i);
        if (seen[function] || !profile_get(&comparison->ours, i, LOWER_BOUND_CALLS))
            continue;
        seen[function] = true;
        if (count++ >= NAMED_MAX)
            continue;
        text_put(&names, count > 1 ? ", " : "");
        text_add(&names, flame->labels[function].start, flame->labels[function].size);
    }
    if (count > NAMED_MAX)
        text_format(&names, " and %zu more", count - NAMED_MAX);
    if (count)
        say("the time is a lower bound for %s: calls went on unseen by a tail call; `luge report` "
            "marks them",
            text_string(&names));
    text_free(&names);
    free(seen);
}

static void mention_unmeasured_time(const struct comparison *comparison)
{
    uint64_t assumed = 0, unmeasured = 0;
    for (uint32_t i = 0; i < comparison->count; i++) {
        if (comparison->stacks.items[i].depth)
            continue;
        assumed += profile_get(&comparison->ours, i, ASSUMED);
        unmeasured += profile_get(&comparison->ours, i, UNMEASURED_CALLS);
    }
    struct text time = {0};
    text_human(&time, human_duration, assumed, 0);
    if (assumed)
        say("%s of waiting is estimated: threads wrote nothing more until the log's end",
            text_string(&time));
    if (unmeasured)
        say("spans are left out: no one thread runs them, so they have no waits");
    text_free(&time);
}

static void write_folded(const struct flame *flame, struct destination *destination)
{
    const struct comparison *comparison = &flame->comparison;
    struct folding folding = {.labels = flame->labels};
    if (comparison->other_trace)
        folding.own[folding.count++] = own_times(comparison, &comparison->other);
    folding.own[folding.count++] = own_times(comparison, &comparison->ours);
    folded_write(&(struct folded){&comparison->stacks, flame->order, put_frame, get_numbers,
                                  &folding, folding.count, .semicolon = "\\x3b"},
                 destination);
    mention_lower_bounds(flame);
    free(folding.own[0]);
    free(folding.own[1]);
}

int flame_command(int argc, char **argv)
{
    struct sides sides = {0};
    const char *output = NULL;
    int format = SVG, time_kind = TIME_WALL;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output,
         "Write here; default: standard output, or flame.svg for an SVG on a terminal"},
        {"format f", "svg|folded", flag_choice, &format,
         "Default: svg. Folded stacks count nanoseconds"},
        {"time", TIME_KINDS, flag_choice, &time_kind,
         "Default: wall. Or only the time on a CPU, or only the time off it"},
        DIFF_FLAGS(sides),
        {0},
    };
    trace_request_parse(&sides.request, argc, argv, &usage, flags);
    sides_open(&sides);
    if (time_kind != TIME_WALL)
        sides_need_waits(&sides, "--time");

    bool named_by_us = !output && format == SVG && isatty(STDOUT_FILENO);
    struct destination *destination = sides_output(&sides, named_by_us ? "flame.svg" : output);
    struct text title = {0};
    text_put(&title, sides.request.logs.items[0]);
    text_put(&title, time_kind == TIME_CPU    ? ", running"
                     : time_kind == TIME_WAIT ? ", waiting"
                                              : "");
    if (sides.other)
        text_format(&title, ", since %s", sides.other_logs.items[0]);
    struct flame flame = {{sides.trace, sides.other, .by_stack = true, .time_kind = time_kind},
                          .title = text_string(&title)};
    measure(&flame);
    if (time_kind != TIME_WALL)
        mention_unmeasured_time(&flame.comparison);
    (format == SVG ? flame_write_svg : write_folded)(&flame, destination);
    destination_close(destination);
    if (named_by_us)
        say("wrote flame.svg; open it in a browser");

    free(flame.order);
    text_free(&title);
    labels_free(flame.labels, flame.comparison.function_count);
    comparison_free(&flame.comparison);
    sides_close(&sides);
    return 0;
}
