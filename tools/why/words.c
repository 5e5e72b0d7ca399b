/* What the list and the detail both say. */
#include "tools/base/human.h"
#include "tools/why/why.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    NAME_PART = 3,
    NAME_WIDTH_LEAST = 30,
    VALUES_WIDTH = 60,
    HOLDER_STEPS = 2,
    BRIEF_PART = 100
};

/* Smaller shares go unsaid, unless they are the cause. */
enum { NOTABLE_PERCENT = 10, FAULTS_PART = 5 };

const char *cause_word(enum cause cause)
{
    static const char *const words[] = {NULL, "running", "blocked", "preempted", "faults"};
    return words[cause];
}

const char *function_word(const struct why *why, uint32_t function)
{
    return function == OTHER_FUNCTIONS ? "(others)" : why->trace->functions[function].name;
}

bool is_nameless(const struct function *function)
{
    return function->module && strstr(function->raw_name, "+0x");
}

static void text_values(struct text *text, const struct why *why, const char *values)
{
    size_t size = strlen(values), width = why->width ? VALUES_WIDTH : size;
    /* Not within a UTF-8 character. */
    for (size = MIN(size, width); (values[size] & 0xc0) == 0x80 && size;)
        size--;
    text_add(text, values, size);
    text_put(text, values[size] ? "...)" : "");
}

void text_name(struct text *text, const struct why *why, uint32_t function)
{
    if (function == OTHER_FUNCTIONS)
        text_put(text, function_word(why, function));
    else
        text_fitted_label(text, &why->trace->functions[function], why->names,
                          MAX(why->width / NAME_PART, NAME_WIDTH_LEAST));
}

void text_call(struct text *text, const struct why *why, const struct part *part)
{
    text_name(text, why, part->function);
    /* Of many calls, the values of one would mislead. */
    if (part->longest.values.text && part->longest.end - part->longest.start >= part->time / 2)
        text_values(text, why, part->longest.values.text);
}

void text_root(struct text *text, const struct why *why, const struct parts *parts)
{
    text_call(text, why, parts->items);
    if (!parts->request.text || parts->items->longest.values.json)
        return;
    text_put(text, " [");
    text_name(text, why, parts->request_function);
    text_values(text, why, parts->request.text);
    text_put(text, "]");
}

static bool path_has_function(const struct parts *parts, struct path path, uint32_t function)
{
    for (size_t i = 0; i < path.length; i++)
        if (step_of(parts, path, i)->function == function)
            return true;
    return false;
}

static void text_step(struct text *text, const struct why *why, const struct parts *parts,
                      struct path path, size_t step)
{
    const struct part *part = step_of(parts, path, step), *root = parts->items;
    if (step || path_has_function(parts, path, parts->request_function))
        text_call(text, why, part);
    else
        text_root(text, why, parts);
    if (part->calls > parts->items[part->parent].calls &&
        part->longest.end - part->longest.start < part->time / 2) {
        text_put(text, " x");
        text_human(text, human_count, part->calls, 0);
        text_put(text, lacks_calls(part) ? "+" : "");
    }
    if (part->parent == path.core && part->depth)
        text_format(text, " (%.0f%%)",
                    100 * ((double)part->time + part->unseen) / (double)root->time);
}

/* Values say which request it was, and a count where a loop is. */
static bool tells_much(const struct parts *parts, const struct part *part)
{
    return part->longest.values.text || part->calls > parts->items[part->parent].calls;
}

static void text_with_gaps(struct text *text, const struct why *why, const struct parts *parts,
                           struct path path, size_t first, size_t width)
{
    size_t start = text->size;
    /* The steps before `resume` are left out: at first the plain ones, then all that are not new.
     */
    for (size_t resume = first + 1, keeps_telling = true;; resume++) {
        text->size = start;
        for (size_t i = first, last_shown = first; i < path.length; i++) {
            if (i > first && i < resume && !is_new(parts, step_of(parts, path, i)) &&
                !(keeps_telling && tells_much(parts, step_of(parts, path, i))))
                continue;
            text_put(text, i == first ? "" : i == last_shown + 1 ? " > " : " > ... > ");
            text_step(text, why, parts, path, last_shown = i);
        }
        bool is_shortest = resume + 1 >= path.length;
        if (text->size - start <= width || (is_shortest && !keeps_telling))
            return;
        if (is_shortest) {
            keeps_telling = false;
            resume = first;
        }
    }
}

void text_path(struct text *text, const struct why *why, const struct parts *parts,
               struct path path, size_t first, size_t width)
{
    size_t start = text->size, named = path.length;
    text_with_gaps(text, why, parts, path, first, SIZE_MAX);
    if (text->size - start <= width)
        return;
    /* Steps without names at its end are the first to go. */
    while (named > first &&
           is_nameless(&why->trace->functions[step_of(parts, path, named - 1)->function]))
        named--;
    const char *rest = named > first && named < path.length ? " > ..." : "";
    path.length = *rest ? named : path.length;
    text->size = start;
    text_with_gaps(text, why, parts, path, first, room_after(width, strlen(rest)));
    text_put(text, rest);
}

void text_shares(struct text *text, uint64_t time, const struct waits *waits, enum cause first)
{
    uint64_t times[] = {[CAUSE_RUNNING] = time_running(time, 0, waits),
                        [CAUSE_BLOCKED] = waits->blocked,
                        [CAUSE_PREEMPTED] = waits->preempted};
    bool is_said[CAUSE_PREEMPTED + 1] = {true};
    for (const char *comma = "";; comma = ", ", first = CAUSE_UNKNOWN) {
        enum cause next = CAUSE_UNKNOWN;
        for (enum cause cause = CAUSE_RUNNING; cause <= CAUSE_PREEMPTED; cause++)
            if (!is_said[cause] && times[cause] > times[next])
                next = cause;
        next = first && first != CAUSE_FAULTS ? first : next;
        double percent = 100 * (double)times[next] / (double)MAX(time, 1);
        if (!next || (*comma && percent < NOTABLE_PERCENT))
            return;
        text_format(text, "%s%s %.0f%%", comma, cause_word(next), percent);
        is_said[next] = true;
    }
}

void text_thread(struct text *text, const struct thread *thread)
{
    text_format(text, "%s %" PRId32 "%s%s", thread_word(thread), thread->tid,
                *thread->name ? " " : "", thread->name);
}

void text_whereabouts(struct text *text, const struct why *why, const struct neighbour *neighbour,
                      size_t steps)
{
    struct path path = neighbour->path;
    /* A stack's innermost calls are often there by chance. */
    while (path.length > 2 && steps < path.length &&
           step_of(&neighbour->parts, path, path.length - 1)->time < neighbour->known / BRIEF_PART)
        path.length--;
    if (path.length == 1) {
        text_put(text, neighbour->parts.count > 1 && !neighbour->parts.items->was_open
                           ? "in various calls"
                           : "outside traced calls");
        return;
    }
    text_put(text, "in ");
    text_path(text, why, &neighbour->parts, path, path.length - MIN(steps, path.length - 1),
              SIZE_MAX);
}

void text_cause(struct text *text, const struct why *why, const struct incident *incident)
{
    const struct part *root = incident->parts.items;
    if (incident->cause == CAUSE_FAULTS ||
        root->faulting > (root->time - root->outlined) / FAULTS_PART) {
        text_human(text, human_count, root->waits.faults + root->waits.major_faults, 0);
        text_put(text, root->outlined ? "+ page faults; " : " page faults; ");
    }
    if (incident->cause == CAUSE_UNKNOWN)
        text_put(text, "cause unknown");
    else
        text_shares(text, root->time - root->outlined, &root->waits, incident->cause);
    if (incident->cause && root->waits.assumed > root->time / 2)
        text_put(text, " (assumed)");
    if (root->outlined && incident->cause)
        text_format(text, " of the last %.0f%%",
                    100 * (double)(root->time - root->outlined) / (double)root->time);
    if (incident->lock_wait)
        text_format(text, "; held by %" PRId32, incident->lock_wait->values.holder);
    if (incident->holder.thread) {
        text_put(text, " ");
        text_whereabouts(text, why, &incident->holder, HOLDER_STEPS);
    }
}

void end_line(struct text *out, struct text *line)
{
    while (line->size && line->start[line->size - 1] == ' ')
        line->size--;
    text_printable(out, (struct bytes){line->start, line->size});
    text_put(out, "\n");
    line->size = 0;
}
