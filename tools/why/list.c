/* A line for each incident. */
#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/trace/wall_clock.h"
#include "tools/why/why.h"

#include <stdlib.h>
#include <sys/param.h>

enum { NUMBER, CLOCK, TIME, USUAL, PATH, CAUSE, LOG, FIELDS };
enum { DATE_SIZE = sizeof "2025-06-30T" - 1, CLOCK_SIZE = sizeof "14:30:05.123" - 1 };

/* Where there is no terminal; and on any, though the line then wraps. */
enum { PATH_WIDTH = 100, PATH_WIDTH_LEAST = 60 };

struct line {
    struct text fields[FIELDS];
};

static void fill_line(struct line *line, const struct why *why, const struct incident *incident)
{
    struct text *fields = line->fields;
    text_format(&fields[NUMBER], "%td", incident - why->incidents + 1);
    text_wall_clock(&fields[CLOCK], trace_wall_ns(why->trace, incident->start));
    fields[CLOCK].size = DATE_SIZE + CLOCK_SIZE;
    text_human(&fields[TIME], human_duration, incident_time(incident), 0);
    text_put(&fields[USUAL], incident->usual.count ? "(usual " : "(usual unknown");
    if (incident->usual.count)
        text_human(&fields[USUAL], human_duration, incident->usual.median, 0);
    text_put(&fields[USUAL], ")");
    text_cause(&fields[CAUSE], why, incident);
    text_put(&fields[LOG], trace_log_path(why->trace, incident->thread->log));
}

static void fill_path(struct text *text, const struct why *why, const struct incident *incident,
                      size_t width)
{
    if (incident > why->incidents && incident[-1].group == incident->group) {
        text_put(text, "  likewise ");
        text_root(text, why, &incident->parts);
    } else {
        text_path(text, why, &incident->parts, incident->path, 0, width);
    }
    text_call_flags(text, &(struct call){.flags = incident->parts.items->longest.flags});
}

static void drop_date_if_all_share_it(struct line *lines, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (memcmp(lines[i].fields[CLOCK].start, lines->fields[CLOCK].start, DATE_SIZE) != 0)
            return;
    for (size_t i = 0; i < count; i++) {
        struct text *clock = &lines[i].fields[CLOCK];
        memmove(clock->start, clock->start + DATE_SIZE, clock->size = CLOCK_SIZE);
    }
}

static size_t widest(const struct line *lines, size_t count, int field)
{
    size_t width = 0;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, lines[i].fields[field].size);
    return width;
}

void text_list(struct text *out, const struct why *why)
{
    struct line *lines = array_new(why->count, sizeof *lines);
    for (size_t i = 0; i < why->count; i++)
        fill_line(&lines[i], why, &why->incidents[i]);
    drop_date_if_all_share_it(lines, why->count);
    size_t widths[FIELDS], used = 0;
    for (int field = 0; field < FIELDS; field++)
        used += 2 + (widths[field] = widest(lines, why->count, field));
    size_t room = why->width ? MAX(room_after(why->width, used), PATH_WIDTH_LEAST) : PATH_WIDTH;
    for (size_t i = 0; i < why->count; i++)
        fill_path(&lines[i].fields[PATH], why, &why->incidents[i], room);
    widths[PATH] = MIN(widest(lines, why->count, PATH), room);
    /* Blanks would make more lines wrap. */
    if (why->width && used + widths[PATH] > why->width)
        widths[PATH] = widths[CAUSE] = 0;

    struct text line = {0};
    for (size_t i = 0; i < why->count; i++) {
        for (int field = 0; field < FIELDS; field++) {
            struct text *text = &lines[i].fields[field];
            int width = (int)widths[field];
            text_format(&line, "%*s%s", field <= TIME ? width : -width, text_string(text),
                        field == TIME ? " " : "  ");
            text_free(text);
        }
        end_line(out, &line);
    }
    text_free(&line);
    free(lines);
}
