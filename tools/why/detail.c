/* One incident beside the usual call, and what the other threads did. */
#include "tools/base/human.h"
#include "tools/trace/wall_clock.h"
#include "tools/why/why.h"

#include <stdlib.h>
#include <sys/param.h>

enum { TIME_WIDTH = 8, COUNT_WIDTH = 11, NEIGHBOUR_STEPS = 3, CALLERS_SHOWN = 2 };

static void text_factor(struct text *text, double factor, size_t width)
{
    if (factor < 9.95 && (factor < 0.95 || fabs(factor - round(factor)) >= 0.05))
        text_format(text, "%*.*f", (int)width, factor < 0.095 ? 3 : 1, factor);
    else
        text_human(text, human_count, (uint64_t)llround(factor), width);
}

static void put_heading(struct text *line, const struct why *why, const struct incident *incident)
{
    uint64_t wall = trace_wall_ns(why->trace, incident->start);
    text_format(line, "Call %td began at ", incident - why->incidents + 1);
    text_wall_clock(line, wall);
    line->size -= strlen("123");
    text_time_zone(line, wall);
    text_put(line, " on ");
    text_thread(line, incident->thread);
    for (size_t i = 0; i < MIN(incident->caller_count, CALLERS_SHOWN); i++) {
        text_put(line, i ? " < " : ", from ");
        text_name(line, why, incident->callers[i]);
    }
    text_put(line, ".");
}

static void put_usual(struct text *line, const struct incident *incident)
{
    text_put(line, "The usual is the median of ");
    text_human(line, human_count, incident->usual.count, 0);
    text_put(line, incident->usual_is_saved ? " earlier calls." : " calls.");
}

static void put_changes(struct text *line, const struct part *part, struct difference difference)
{
    const char *before = "  <- ";
    if (difference.changes & CHANGE_NEW)
        text_format(line, "%snew", before);
    if (difference.changes & CHANGE_RARE) {
        text_format(line, "%srare: usually once in ", before);
        text_factor(line, difference.calls_factor, 0);
        before = "; ";
    }
    if (difference.changes & CHANGE_MORE_CALLS) {
        text_format(line, "%scalled ", before);
        text_factor(line, difference.calls_factor, 0);
        text_put(line, " times as often");
        before = "; ";
    }
    if (difference.changes & CHANGE_SLOWER) {
        text_format(line, "%s%s", before, part->calls > 1 ? "each is " : "");
        text_factor(line, difference.time_factor, 0);
        text_put(line, " times slower");
    }
}

static void put_difference(struct text *line, const struct why *why,
                           const struct incident *incident, struct difference difference)
{
    const struct part *part = &incident->parts.items[difference.part];
    bool has_usual = part->usual.calls || (!part->depth && incident->usual.count);
    text_human(line, human_duration, part->time, TIME_WIDTH);
    if (has_usual)
        text_human(line, human_duration,
                   part->depth ? (uint64_t)llround(part->usual.time) : incident->usual.median,
                   TIME_WIDTH);
    else
        text_format(line, "%*s", TIME_WIDTH, "-");
    text_human(line, human_duration, part->self - part->self_outlined, TIME_WIDTH);
    text_human(line, human_count, part->calls, COUNT_WIDTH);
    text_put(line, lacks_calls(part) ? "+" : " ");
    if (has_usual)
        text_factor(line, part->depth ? part->usual.calls : 1, TIME_WIDTH);
    else
        text_format(line, "%*s", TIME_WIDTH, "-");
    text_put(line, "  ");
    text_indent(line, part->depth);
    text_call(line, why, part);
    if (part->calls == 1)
        text_call_flags(line, &(struct call){.flags = part->longest.flags});
    put_changes(line, part, difference);
}

static void put_neighbour(struct text *line, const struct why *why, const struct incident *incident,
                          const struct neighbour *neighbour)
{
    text_put(line, "  ");
    text_thread(line, neighbour->thread);
    if (neighbour->alike)
        text_format(line, " and %zu more", neighbour->alike);
    text_put(line, ": ");
    if (neighbour->thread->has_waits) {
        text_shares(line, neighbour->known, &neighbour->waits, CAUSE_UNKNOWN);
        text_put(line, " ");
    }
    text_whereabouts(line, why, neighbour, NEIGHBOUR_STEPS);
    double known = 100 * (double)neighbour->known / (double)incident_time(incident);
    if (known < 90)
        text_format(line, "; the log has it for %.0f%% of the time", known);
}

static void put_meanwhile(struct text *out, struct text *line, const struct why *why,
                          const struct incident *incident)
{
    if (incident->holder.thread) {
        text_put(line, "The lock was held by ");
        text_thread(line, incident->holder.thread);
        text_put(line, ", ");
        text_whereabouts(line, why, &incident->holder, SIZE_MAX);
        end_line(out, line);
        text_put(out, "\n");
    }
    text_put(out, incident->neighbour_count ? "Meanwhile:\n"
                                            : "The log has no other thread at that time.\n");
    for (size_t i = 0; i < incident->neighbour_count; i++) {
        put_neighbour(line, why, incident, &incident->neighbours[i]);
        end_line(out, line);
    }
    if (incident->neighbours_left_out)
        text_format(out, "  and %zu more, none of them busier\n", incident->neighbours_left_out);
}

void text_detail(struct text *out, const struct why *why, const struct incident *incident)
{
    struct text line = {0}, hints = {0};
    put_heading(&line, why, incident);
    end_line(out, &line);
    if (incident->usual.count) {
        put_usual(&line, incident);
        end_line(out, &line);
    }
    text_format(out, "\n%*s%*s%*s%*s %*s  function\n", TIME_WIDTH, "time", TIME_WIDTH, "usual",
                TIME_WIDTH, "self", COUNT_WIDTH, "calls", TIME_WIDTH, "usual");
    size_t count;
    struct difference *differences = find_differences(incident, &count);
    for (size_t i = 0; i < count; i++) {
        put_difference(&line, why, incident, differences[i]);
        end_line(out, &line);
    }
    text_put(out, "\n");
    put_meanwhile(out, &line, why, incident);

    text_hints(&hints, why, incident);
    text_put(out, hints.size ? "\nTo learn more:\n" : "");
    for (size_t at = 0; at < hints.size; at += strlen(hints.start + at) + 1) {
        text_format(&line, "  %s", hints.start + at);
        end_line(out, &line);
    }
    free(differences);
    text_free(&hints);
    text_free(&line);
}
