/* The incidents as JSON or CSV. */
#include "tools/trace/wall_clock.h"
#include "tools/why/why.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FUNCTION,
    DURATION,
    USUAL,
    LOG,
    ARGS,
    PATH,
    CAUSE,
    HOLDER,
    ARGS_OF,
    CALLERS,
    GROUP,
    WALL_CLOCK,
    START,
    TID,
    CPU,
    BLOCKED,
    PREEMPTED,
    FAULTS,
    OUTLINED,
    CLIPPED,
    HOLDER_TID,
    PARTS,
    MEANWHILE,
    HINTS,
    COLUMN_TOTAL
};

static const struct column columns[COLUMN_TOTAL] = {
    [FUNCTION] = {NULL, "function", COLUMN_TEXT},
    [DURATION] = {NULL, "duration_ns", COLUMN_DURATION},
    [USUAL] = {NULL, "usual_ns", COLUMN_DURATION},
    [LOG] = {NULL, "log", COLUMN_TEXT},
    [ARGS] = {NULL, "args", COLUMN_JSON},
    [PATH] = {NULL, "path", COLUMN_LIST},
    [CAUSE] = {NULL, "cause", COLUMN_TEXT},
    [HOLDER] = {NULL, "holder", COLUMN_LIST},
    [ARGS_OF] = {NULL, "args_of", COLUMN_TEXT},
    [CALLERS] = {NULL, "callers", COLUMN_LIST},
    [GROUP] = {NULL, "group", COLUMN_NUMBER},
    [WALL_CLOCK] = {NULL, "wall_clock", COLUMN_TEXT},
    [START] = {NULL, "start_ns", COLUMN_MOMENT},
    [TID] = {NULL, "tid", COLUMN_NUMBER},
    [CPU] = {NULL, "cpu_ns", COLUMN_DURATION},
    [BLOCKED] = {NULL, "blocked_ns", COLUMN_DURATION},
    [PREEMPTED] = {NULL, "preempted_ns", COLUMN_DURATION},
    [FAULTS] = {NULL, "faults", COLUMN_COUNT},
    [OUTLINED] = {NULL, "outlined_ns", COLUMN_DURATION},
    [CLIPPED] = {NULL, "clipped", COLUMN_FLAG},
    [HOLDER_TID] = {NULL, "holder_tid", COLUMN_NUMBER},
    [PARTS] = {NULL, "parts", COLUMN_JSON},
    [MEANWHILE] = {NULL, "meanwhile", COLUMN_JSON},
    [HINTS] = {NULL, "hints", COLUMN_LIST},
};

static const char *args_of(struct kept_values values)
{
    return values.json ? values.json : "{}";
}

static void add_name(struct text *list, const struct why *why, uint32_t function)
{
    const char *name = function_word(why, function);
    text_add(list, name, strlen(name) + 1);
}

/* As a COLUMN_LIST. */
static void text_names(struct text *text, const struct why *why, const struct parts *parts,
                       struct path path, size_t first)
{
    for (size_t i = first; i < path.length; i++)
        add_name(text, why, step_of(parts, path, i)->function);
}

static void text_part(struct text *text, const struct why *why, const struct incident *incident,
                      struct difference difference)
{
    static const char *const changes[] = {"new", "rare", "more_calls", "slower"};
    const struct part *part = &incident->parts.items[difference.part];
    text_put(text, "{\"function\":");
    text_json(text, bytes_of(function_word(why, part->function)));
    text_format(text,
                ",\"depth\":%" PRIu32 ",\"calls\":%" PRIu64 ",\"total_ns\":%" PRIu64
                ",\"self_ns\":%" PRIu64 ",\"args\":%s,",
                part->depth, part->calls, part->time, part->self - part->self_outlined,
                args_of(part->longest.values));
    if (incident->is_compared)
        text_format(text, "\"usual_calls\":%.6g,\"usual_ns\":%.0f", part->usual.calls,
                    part->usual.time);
    else
        text_put(text, "\"usual_calls\":null,\"usual_ns\":null");
    text_put(text, ",\"changes\":[");
    for (unsigned i = 0; i < sizeof changes / sizeof *changes; i++)
        if (difference.changes >> i & 1)
            text_format(text, "%s\"%s\"", difference.changes % (1U << i) ? "," : "", changes[i]);
    text_put(text, "]}");
}

static void text_parts(struct text *text, const struct why *why, const struct incident *incident)
{
    size_t count;
    struct difference *differences = find_differences(incident, &count);
    for (size_t i = 0; i < count; i++) {
        text_put(text, i ? "," : "[");
        text_part(text, why, incident, differences[i]);
    }
    text_put(text, "]");
    free(differences);
}

static void text_meanwhile(struct text *text, const struct why *why,
                           const struct incident *incident)
{
    text_put(text, "[");
    for (size_t i = 0; i < incident->neighbour_count; i++) {
        const struct neighbour *other = &incident->neighbours[i];
        text_format(text, "%s{\"tid\":%" PRId32 ",\"threads\":%zu,\"known_ns\":%" PRIu64,
                    i ? "," : "", other->thread->tid, 1 + other->alike, other->known);
        if (other->thread->has_waits)
            text_format(text, ",\"cpu_ns\":%" PRIu64, time_running(other->known, 0, &other->waits));
        text_put(text, ",\"path\":[");
        for (size_t step = 1; step < other->path.length; step++) {
            text_put(text, step > 1 ? "," : "");
            text_json(text, bytes_of(function_word(
                                why, step_of(&other->parts, other->path, step)->function)));
        }
        text_put(text, "]}");
    }
    text_put(text, "]");
}

static void write_row(struct sheet *sheet, const struct why *why, const struct incident *incident)
{
    const struct part *root = incident->parts.items;
    struct text texts[COLUMN_TOTAL] = {0};
    uint64_t wall = trace_wall_ns(why->trace, incident->start);
    text_wall_clock(&texts[WALL_CLOCK], wall);
    text_time_zone(&texts[WALL_CLOCK], wall);
    text_names(&texts[PATH], why, &incident->parts, incident->path, 0);
    text_names(&texts[HOLDER], why, &incident->holder.parts, incident->holder.path, 1);
    for (size_t i = 0; i < incident->caller_count; i++)
        add_name(&texts[CALLERS], why, incident->callers[i]);
    text_parts(&texts[PARTS], why, incident);
    text_meanwhile(&texts[MEANWHILE], why, incident);
    text_hints(&texts[HINTS], why, incident);

    bool lacks_waits = !incident->thread->has_waits;
    struct cell cells[COLUMN_TOTAL] = {
        [FUNCTION] = cell_of(function_word(why, incident->function)),
        [DURATION].number = incident_time(incident),
        [USUAL] = {.number = incident->usual.median, .absent = !incident->usual.count},
        [LOG] = cell_of(trace_log_path(why->trace, incident->thread->log)),
        [ARGS] = cell_of(args_of(incident->parts.request)),
        [ARGS_OF] = cell_of(incident->parts.request.json
                                ? function_word(why, incident->parts.request_function)
                                : NULL),
        [CAUSE] = cell_of(cause_word(incident->cause)),
        [HOLDER].absent = !incident->holder.thread,
        [GROUP].number = incident->group,
        [START].number = incident->start,
        [TID].number = (uint32_t)incident->thread->tid,
        [CPU] = {.number = time_running(root->time, root->outlined, &root->waits),
                 .absent = lacks_waits},
        [BLOCKED] = {.number = root->waits.blocked, .absent = lacks_waits},
        [PREEMPTED] = {.number = root->waits.preempted, .absent = lacks_waits},
        [FAULTS] = {.number = root->waits.faults + root->waits.major_faults, .absent = lacks_waits},
        [OUTLINED].number = root->outlined,
        [CLIPPED].number = root->longest.flags & (CALL_CLIPPED_START | CALL_CLIPPED_END),
        [HOLDER_TID] = {.number =
                            incident->lock_wait ? (uint32_t)incident->lock_wait->values.holder : 0,
                        .absent = !incident->lock_wait},
        [MEANWHILE].absent = incident != why->explained,
    };
    for (size_t i = 0; i < COLUMN_TOTAL; i++)
        if (texts[i].size)
            cells[i].text = (struct bytes){texts[i].start, texts[i].size};
    sheet_row(sheet, cells);
    for (size_t i = 0; i < COLUMN_TOTAL; i++)
        text_free(&texts[i]);
}

void write_rows(struct sheet *sheet, const struct why *why)
{
    sheet_start(sheet, columns, COLUMN_TOTAL, why->trace, NULL);
    for (size_t i = 0; i < why->count; i++)
        write_row(sheet, why, &why->incidents[i]);
    sheet_end(sheet);
}
