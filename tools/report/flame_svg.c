/* Each frame is a nested <svg>, which clips its name, so the picture needs no script to look right.
 * flame.js adds zoom and search. */
#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/embedded.h"
#include "tools/output/waits.h"
#include "tools/report/flame.h"

#include <math.h>
#include <stdlib.h>

enum { ROW = 18, HEAD = 40, MARGIN = 10 };
/* A browser slows with every frame, and one this narrow is far below a pixel. */
enum { NARROWEST = 20000 };

struct drawing {
    const struct flame *flame;
    struct text text;
    uint64_t whole; /* The time of all stacks. */
};

/* The text must be printable. XML has no room for U+FFFE and U+FFFF either. */
static void put_xml(struct text *text, const struct text *printable)
{
    for (const char *at = printable->start, *end = at + printable->size; at < end; at++) {
        if (end - at >= 3 && !memcmp(at, "\xef\xbf", 2) && (uint8_t)at[2] >= 0xbe) {
            at += 2;
            text_format(text, "\\xef\\xbf\\x%02x", (uint8_t)*at);
        } else if (*at == '<' || *at == '>' || *at == '&') {
            text_format(text, "&#%d;", *at);
        } else {
            text_add(text, at, 1);
        }
    }
}

static void put_string(struct text *text, const char *string)
{
    struct text printable = {0};
    text_printable(&printable, bytes_of(string));
    put_xml(text, &printable);
    text_free(&printable);
}

static uint64_t total_of(const struct flame *flame, uint32_t number)
{
    return profile_time(&flame->comparison.ours, number, TOTAL, flame->comparison.time_kind);
}

static bool is_drawn(const struct drawing *drawing, uint32_t number)
{
    return total_of(drawing->flame, number) > drawing->whole / NARROWEST;
}

/* Functions are warm and scopes cool. A name has the same colour in every graph. */
static void put_colour(struct text *text, const struct function *function)
{
    uint32_t hash = 0;
    for (const char *at = function->name; *at; at++)
        hash = (hash + (uint8_t)*at) * 0x9e3779b1;
    hash >>= 16;
    unsigned hue = (function->is_scope ? 180 : 8) + hash % 44;
    text_format(text, "hsl(%u,%u%%,%u%%)", hue, function->partial ? 10 : 85, 62 + hash / 44 % 14);
}

/* Red is slower and blue faster, in full from a factor of two. */
static void put_colour_of_change(struct text *text, struct change change)
{
    double strength =
        isnan(change_percent(change)) ? 1 : fmin(fabs(log2(change.ours / change.other)), 1);
    if (change.is_real)
        text_format(text, "hsl(%d,90%%,%.0f%%)", change.effect < 0 ? 215 : 0, 90 - 28 * strength);
    else
        text_put(text, "hsl(0,0%,88%)");
}

static void put_change(struct text *text, struct change change)
{
    if (isnan(change.other)) {
        text_put(text, "\nnew");
        return;
    }
    text_put(text, "\nself per call ");
    text_human(text, human_duration, (uint64_t)llround(change.ours), 0);
    text_put(text, ", was ");
    text_human(text, human_duration, (uint64_t)llround(change.other), 0);
    if (!isnan(change_percent(change)))
        text_format(text, " (%+.1f%%%s)", change_percent(change),
                    change.is_real ? "" : ", within the noise");
    text_put(text, change.stalled + change.other_stalled > 0 ? ", without rare stalls" : "");
}

static void put_doubts(struct text *text, const struct comparison *comparison, uint32_t number)
{
    const struct profile *profile = &comparison->ours;
    if (profile_get(profile, number, SELF_IS_ESTIMATED))
        text_put(text, profile_get(profile, number, ESTIMATED_CALLS) ? ", estimated"
                                                                     : ", self estimated");
    if (profile_get(profile, number, STALLED_CALLS))
        text_put(text, ", with a stall that may be a callee's");
    if (comparison->functions[comparison_function(comparison, number)].calls_partial)
        text_put(text, ", self may hold dropped callees");
}

static void put_waits(struct text *text, const struct profile *profile, uint32_t number)
{
    struct waits waits = {
        profile_get(profile, number, BLOCKED), profile_get(profile, number, PREEMPTED),
        profile_get(profile, number, ASSUMED), profile_get(profile, number, FAULTS),
        profile_get(profile, number, MAJOR_FAULTS)};
    text_waits(text, &waits, profile_get(profile, number, TOTAL));
}

/* Returns the next row. */
static size_t put_warnings(struct text *text, const struct trace *trace, size_t row)
{
    for (size_t i = 0; trace && i < trace->warning_count; i++) {
        text_format(text, "<text x=\"1%%\" y=\"%zu\" fill=\"#b00\">", HEAD + ROW / 2 + ROW * row++);
        put_string(text, trace->warnings[i]);
        text_put(text, "</text>\n");
    }
    return row;
}

static void put_frame(struct drawing *drawing, uint32_t number, uint64_t start)
{
    const struct flame *flame = drawing->flame;
    const struct stack *stack = &flame->comparison.stacks.items[number];
    const struct profile *profile = &flame->comparison.ours;
    struct text *text = &drawing->text;
    double percent = 100 / (double)drawing->whole,
           width = (double)total_of(flame, number) * percent;

    text_format(text, "<svg x=\"%.7f%%\" width=\"%.7f%%\" y=\"%zu\" height=\"%d\"><title>",
                (double)start * percent, width, (size_t)stack->depth * ROW, ROW);
    put_xml(text, &flame->labels[stack->function]);
    text_put(text, "\ntotal ");
    text_human(text, human_duration, total_of(flame, number), 0);
    text_format(text, " (%.2f%%), self ", width);
    text_human(text, human_duration,
               profile_time(profile, number, SELF, flame->comparison.time_kind), 0);
    text_put(text, ", calls ");
    text_human(text, human_count, profile_get(profile, number, CALLS), 0);
    text_put(text, profile_get(profile, number, CLIPPED_CALLS) ? ", clipped to the trace" : "");
    text_put(text, profile_get(profile, number, LOWER_BOUND_CALLS) ? ", a lower bound" : "");
    put_doubts(text, &flame->comparison, number);
    put_waits(text, profile, number);
    bool is_diff = flame->comparison.other_trace;
    struct change change =
        is_diff ? comparison_change(&flame->comparison, number) : (struct change){0};
    if (is_diff)
        put_change(text, change);
    text_put(text, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    if (is_diff)
        put_colour_of_change(text, change);
    else
        put_colour(text, &flame->comparison.functions[stack->function]);
    text_put(text, profile_get(profile, number, ESTIMATED_CALLS)
                       ? "\"/><text x=\"4\" y=\"13\" font-style=\"italic\">"
                       : "\"/><text x=\"4\" y=\"13\">");
    put_xml(text, &flame->labels[stack->function]);
    text_put(text, "</text></svg>\n");
}

static void put_head(struct drawing *drawing)
{
    const struct flame *flame = drawing->flame;
    struct text *text = &drawing->text;
    const struct trace *trace = flame->comparison.trace, *other = flame->comparison.other_trace;
    size_t head_rows = 1 + trace->warning_count + (other ? 1 + other->warning_count : 0);
    size_t rows = 0, hidden = 0, gone = 0, top = HEAD + ROW * head_rows + MARGIN;
    for (uint32_t i = 0; i < flame->comparison.stacks.count; i++) {
        bool is_gone = !profile_get(&flame->comparison.ours, i, CALLS);
        gone += is_gone;
        hidden += !is_gone && !is_drawn(drawing, i);
        if (is_drawn(drawing, i) && flame->comparison.stacks.items[i].depth >= rows)
            rows = flame->comparison.stacks.items[i].depth + 1;
    }

    text_format(text,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\" "
                "font-family=\"sans-serif\" font-size=\"12\" style=\"background:#fff\">\n"
                "<style>#frames svg{cursor:pointer} rect{stroke:#fff;stroke-width:.6} "
                ".match rect{fill:#d67cf0} .above{opacity:.5} .hidden{display:none}</style>\n"
                "<text x=\"1%%\" y=\"26\" font-size=\"17\">",
                top + rows * ROW + MARGIN);
    put_string(text, flame->title);
    text_format(text,
                "</text>\n<foreignObject x=\"79%%\" y=\"8\" width=\"20%%\" height=\"28\">"
                "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
                "placeholder=\"Search\" style=\"width:100%%\"/></foreignObject>\n"
                "<text id=\"found\" x=\"78%%\" y=\"24\" text-anchor=\"end\"/>\n"
                "<text x=\"1%%\" y=\"%d\" fill=\"#555\">",
                HEAD + ROW / 2);
    text_human(text, human_duration, drawing->whole, 0);
    text_put(text, " over all threads. Click a frame to zoom; Escape or a click above resets.");
    if (hidden) {
        text_put(text, " Stacks too narrow to draw: ");
        text_human(text, human_count, hidden, 0);
        text_put(text, ".");
    }
    text_put(text, "</text>\n");
    if (other)
        text_format(text,
                    "<text x=\"1%%\" y=\"%d\" fill=\"#555\">Self time per call: red is slower or "
                    "new, blue faster, grey within the noise. Stacks that are gone: %zu.</text>\n",
                    HEAD + ROW / 2 + ROW, gone);
    put_warnings(text, other, put_warnings(text, trace, other ? 2 : 1));
    text_format(text,
                "<svg id=\"frames\" x=\"1%%\" y=\"%zu\" width=\"98%%\" data-undrawn=\"%zu\">\n",
                top, hidden);
}

void flame_write_svg(const struct flame *flame, struct destination *destination)
{
    struct drawing drawing = {.flame = flame};
    for (uint32_t i = 0; i < flame->comparison.stacks.count; i++)
        drawing.whole += flame->comparison.stacks.items[i].depth ? 0 : total_of(flame, i);
    put_head(&drawing);

    /* By stack: where its next child starts. */
    uint64_t *free_from = array_new(flame->comparison.stacks.count, sizeof *free_from),
             top_free_from = 0;
    for (size_t i = 0; i < flame->comparison.stacks.count; i++) {
        uint32_t number = flame->order[i];
        const struct stack *stack = &flame->comparison.stacks.items[number];
        uint64_t *start = stack->depth ? &free_from[stack->parent] : &top_free_from;
        if (is_drawn(&drawing, number))
            put_frame(&drawing, number, *start);
        free_from[number] = *start;
        *start += total_of(flame, number);
        destination_write_if_full(destination, &drawing.text);
    }
    text_put(&drawing.text, "</svg>\n<script><![CDATA[\n" FLAME_JS "]]></script>\n</svg>\n");
    destination_write(destination, &drawing.text);
    text_free(&drawing.text);
    free(free_from);
}
