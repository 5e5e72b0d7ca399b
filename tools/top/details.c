#include "tools/top/details.h"

#include "tools/base/human.h"
#include "tools/output/labels.h"

#include <math.h>
#include <sys/param.h>

enum { HEAD_LINES = 2, BARS_MAX = 16, DURATION_WIDTH = 7, COUNT_WIDTH = 14 };

static void text_figure(struct text *text, const char *before, human_format *format, uint64_t value,
                        const char *after)
{
    text_put(text, before);
    text_human(text, format, value, 0);
    text_put(text, after);
}

static void text_head(struct text *text, const struct trace *trace, const uint64_t *measures,
                      const struct function *function)
{
    struct text label = {0};
    text_label(&label, function);
    text_printable(text, (struct bytes){label.start, label.size});
    text_free(&label);
    text_figure(text, "\n", human_count, measures[CALLS],
                measures[CALLS] == 1 ? " call" : " calls");
    if (measures[ESTIMATED_CALLS])
        text_figure(text, ", ", human_count, measures[ESTIMATED_CALLS], " untimed");
    if (trace->has_waits) {
        text_figure(text, "; ", human_duration, measures[CPU], " running");
        text_figure(text, ", ", human_duration, measures[BLOCKED], " blocked");
        text_figure(text, ", ", human_duration, measures[PREEMPTED], " preempted");
    }
    text_put(text, "\n");
}

/* Each bar reaches further than the one before by the same factor. Returns how many there are. */
static int choose_bars(const struct histogram *durations, int most, uint64_t *starts)
{
    double least = fmax((double)durations->min, 1), ratio = (double)durations->max / least;
    int count = 1;
    *starts = durations->min;
    for (int i = 1; i < most; i++) {
        uint64_t start = histogram_floor((uint64_t)(least * pow(ratio, (double)i / most)));
        if (start > starts[count - 1])
            starts[count++] = start;
    }
    return count;
}

static void text_histogram(struct text *text, const struct histogram *durations, int width,
                           int height)
{
    uint64_t starts[BARS_MAX], counts[BARS_MAX], largest = 1;
    int count = choose_bars(durations, MIN(height, BARS_MAX), starts);
    for (int i = 0; i < count; i++) {
        uint64_t end =
            i + 1 < count ? histogram_count_below(durations, starts[i + 1]) : durations->count;
        counts[i] = end - histogram_count_below(durations, starts[i]);
        largest = MAX(largest, counts[i]);
    }
    for (int i = 0; i < count; i++) {
        size_t start = text->size;
        text_human(text, human_duration, starts[i], DURATION_WIDTH);
        text_put(text, " to");
        text_human(text, human_duration, i + 1 < count ? starts[i + 1] : durations->max,
                   DURATION_WIDTH);
        text_human(text, human_count, counts[i], COUNT_WIDTH);
        text_put(text, " ");
        /* Rounded up, so that one slow call among millions shows. */
        double room = (double)room_after((size_t)width, text->size - start);
        for (int left = (int)ceil(room * (double)counts[i] / (double)largest); left; left--)
            text_put(text, "#");
        text_put(text, "\n");
    }
}

void text_details(struct text *text, const struct trace *trace, const struct tally *tally,
                  uint32_t function, int width, int height)
{
    if (height >= HEAD_LINES)
        text_head(text, trace, tally->measures[function], &trace->functions[function]);
    if (height > HEAD_LINES && tally->durations[function].count)
        text_histogram(text, &tally->durations[function], width, height - HEAD_LINES);
}
