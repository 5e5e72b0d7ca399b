/* Each frame is a nested <svg>, which clips its name, so the picture needs no script to look right.
 * flame.js adds zoom and search. */
#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/embedded.h"
#include "tools/report/flame.h"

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
    return profile_figures(&flame->profile, number)->of[TOTAL];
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

static void put_frame(struct drawing *drawing, uint32_t number, uint64_t start)
{
    const struct flame *flame = drawing->flame;
    const struct stack *stack = &flame->stacks.items[number];
    const struct figures *figures = profile_figures(&flame->profile, number);
    struct text *text = &drawing->text;
    double percent = 100 / (double)drawing->whole, width = (double)figures->of[TOTAL] * percent;

    text_format(text, "<svg x=\"%.7f%%\" width=\"%.7f%%\" y=\"%zu\" height=\"%d\"><title>",
                (double)start * percent, width, (size_t)stack->depth * ROW, ROW);
    put_xml(text, &flame->labels[stack->function]);
    text_put(text, "\ntotal ");
    text_human(text, human_duration, figures->of[TOTAL], 0);
    text_format(text, " (%.2f%%), self ", width);
    text_human(text, human_duration, figures->of[SELF], 0);
    text_put(text, ", calls ");
    text_human(text, human_count, figures->of[CALLS], 0);
    text_put(text, figures->clipped ? ", clipped to the trace" : "");
    text_put(text, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    put_colour(text, &flame->trace->functions[stack->function]);
    text_put(text, "\"/><text x=\"4\" y=\"13\">");
    put_xml(text, &flame->labels[stack->function]);
    text_put(text, "</text></svg>\n");
}

static void put_head(struct drawing *drawing)
{
    const struct flame *flame = drawing->flame;
    struct text *text = &drawing->text;
    size_t rows = 0, hidden = 0, top = HEAD + ROW * (1 + flame->trace->warning_count) + MARGIN;
    for (uint32_t i = 0; i < flame->stacks.count; i++) {
        hidden += !is_drawn(drawing, i);
        if (is_drawn(drawing, i) && flame->stacks.items[i].depth >= rows)
            rows = flame->stacks.items[i].depth + 1;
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
    for (size_t i = 0; i < flame->trace->warning_count; i++) {
        text_format(text, "<text x=\"1%%\" y=\"%zu\" fill=\"#b00\">",
                    HEAD + ROW / 2 + ROW * (i + 1));
        put_string(text, flame->trace->warnings[i]);
        text_put(text, "</text>\n");
    }
    text_format(text,
                "<svg id=\"frames\" x=\"1%%\" y=\"%zu\" width=\"98%%\" data-undrawn=\"%zu\">\n",
                top, hidden);
}

void flame_write_svg(const struct flame *flame, struct destination *destination)
{
    struct drawing drawing = {.flame = flame};
    for (size_t i = 0; i < flame->stacks.count; i++)
        drawing.whole += flame->own[i];
    put_head(&drawing);

    /* By stack: where its next child starts. */
    uint64_t *free_from = array_new(flame->stacks.count, sizeof *free_from), top_free_from = 0;
    for (size_t i = 0; i < flame->stacks.count; i++) {
        uint32_t number = flame->order[i];
        const struct stack *stack = &flame->stacks.items[number];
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
