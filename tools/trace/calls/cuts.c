#include "tools/trace/calls/cuts.h"

#include "fdr/base/clock.h"
#include "fdr/protocol/options.h"
#include "patcher/globs.h"
#include "tools/base/array.h"
#include "tools/base/message.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MATCHES_ONLY = 1, MATCHES_SKIP = 2, MATCHES_UNDER = 4, MATCHES_DROP = 8 };

struct cuts {
    uint8_t *matches; /* For each function. */
    uint64_t min_duration, depth, step;
    bool picks_functions;
};

static bool is_among(struct words wanted, int32_t id, const char *name)
{
    char number[16];
    snprintf(number, sizeof number, "%d", id);
    for (size_t i = 0; i < wanted.count; i++)
        if (!strcmp(wanted.items[i], number) || !fnmatch(wanted.items[i], name, 0))
            return true;
    return !wanted.count;
}

bool thread_is_wanted(const struct trace_request *request, const struct thread *thread)
{
    return is_among(request->processes, thread->pid, thread->process_name) &&
           is_among(request->threads, thread->tid, thread->name);
}

static bool *match_globs(struct trace *trace, const option_globs *globs, const char *flag)
{
    struct glob_set *set = glob_set_new(globs->items, globs->count);
    if (!set)
        fail(EXIT_FAILURE, "out of memory");
    bool *matches = array_new(trace->function_count, sizeof *matches);
    for (size_t i = 0; i < trace->function_count; i++) {
        const struct function *function = &trace->functions[i];
        matches[i] = glob_set_match(set, function->raw_name);
        matches[i] |= function->name != function->raw_name && glob_set_match(set, function->name);
    }
    for (size_t i = 0; i < globs->count; i++)
        if (!glob_set_was_matched(set, i))
            warn(trace, NULL,
                 "--%s '%s' matches no function that was called; `luge report` lists them", flag,
                 globs->items[i]);
    glob_set_free(set);
    return matches;
}

bool *trace_match(struct trace *trace, struct words words, const char *flag)
{
    option_globs globs = {0};
    char trouble[OPTIONS_TROUBLE_SIZE];
    bool read = true;
    for (size_t i = 0; i < words.count && read; i++)
        read = options_add_globs(&globs, words.items[i], trouble);
    if (!read)
        say("--%s: %s", flag, trouble);
    bool *matches = read ? match_globs(trace, &globs, flag) : NULL;
    options_free_globs(&globs);
    return matches;
}

static bool mark_matches(struct trace *trace, struct words words, const char *flag, uint8_t mark)
{
    bool *matches = trace_match(trace, words, flag);
    if (!matches)
        return false;
    for (size_t i = 0; i < trace->function_count; i++)
        trace->source->cuts->matches[i] |= matches[i] ? mark : 0;
    free(matches);
    return true;
}

static bool overlaps(struct span window, struct span span)
{
    return (span.end > window.start || span.start >= window.start) &&
           (span.start < window.end || span.end <= window.end);
}

/* Moves from the call's level to its children's, and returns whether the call is kept. */
static inline bool descend(const struct cuts *cuts, struct span window, const struct call *call,
                           struct cut_level *level)
{
    uint8_t matches = cuts->matches[call->function];
    level->under |= !!(matches & MATCHES_UNDER);
    level->dropped |= !!(matches & MATCHES_DROP);
    bool kept = level->under && !level->dropped &&
                (matches & (MATCHES_ONLY | MATCHES_SKIP)) == MATCHES_ONLY &&
                level->depth < cuts->depth && call->end - call->start >= cuts->min_duration &&
                overlaps(window, (struct span){call->start, call->end});
    level->depth += kept;
    return kept;
}

/* Makes room for the levels through `depth`. */
static struct cut_level *levels_through(struct text *memory, size_t depth)
{
    return (struct cut_level *)text_room(memory, (depth + 1) * sizeof(struct cut_level));
}

static void descend_edge(const struct cuts *cuts, const struct log_thread *thread,
                         const struct edge *edge, struct text *memory)
{
    struct call call = call_of_edge(thread, edge);
    call.function = function_of(thread, edge->id);
    struct cut_level *level = levels_through(memory, 2 * (call.depth + 1ULL)) + call.depth;
    level[1] = level[0];
    descend(cuts, thread->log->window, &call, &level[1]);
}

/* Tells each slice what the cuts made of the calls that are open around it. */
static void cut_edges(const struct cuts *cuts, struct log_thread *thread,
                      struct cut_level outermost)
{
    struct text memory = {0};
    *levels_through(&memory, 0) = outermost;
    for (size_t i = thread->orphan_count; i--;)
        descend_edge(cuts, thread, thread->orphans[i], &memory);
    for (struct slice *slice = thread->slices; slice < thread->slices + thread->slice_count;
         slice++) {
        slice->level = levels_through(&memory, 0)[slice->depth];
        for (struct edge *edge = slice->edges; edge < slice->edges + slice->edge_count; edge++) {
            if (edge->kind == EDGE_ENTRY)
                descend_edge(cuts, thread, edge, &memory);
            else
                edge->level = levels_through(&memory, 0)[edge->depth];
        }
        done_with_edges(slice);
    }
    text_free(&memory);
}

static void cut_all_edges(const struct trace_source *source)
{
    struct cut_level outermost = {.under = !source->request.under.count};
    for (struct log *log = source->logs; log < source->logs + source->log_count; log++)
        for (size_t i = 0; i < log->thread_count; i++)
            cut_edges(source->cuts, &log->threads[i], outermost);
}

void trace_keep_short_calls(const struct trace *trace)
{
    if (!trace->source->cuts)
        return;
    trace->source->cuts->min_duration = 0;
    cut_all_edges(trace->source);
}

bool cuts_prepare(struct trace *trace)
{
    struct trace_source *source = trace->source;
    const struct trace_request *request = &source->request;
    if (!request->from.given && !request->to.given && !request->only.count &&
        !request->skip.count && !request->drop.count && !request->under.count && !request->depth &&
        !request->min_duration)
        return true;
    struct cuts *cuts = source->cuts = array_new(1, sizeof *cuts);
    cuts->matches = array_new(trace->function_count, 1);
    cuts->depth = request->depth ? request->depth : UINT64_MAX;
    cuts->step = source->step;
    cuts->picks_functions = request->only.count || request->under.count;
    cuts->min_duration = scale(request->min_duration, source->units_per_second, NS_PER_SECOND);
    memset(cuts->matches, request->only.count ? 0 : MATCHES_ONLY, trace->function_count);
    if (!mark_matches(trace, request->only, "only", MATCHES_ONLY) ||
        !mark_matches(trace, request->skip, "skip", MATCHES_SKIP) ||
        !mark_matches(trace, request->drop, "drop", MATCHES_DROP) ||
        !mark_matches(trace, request->under, "under", MATCHES_UNDER))
        return false;
    cut_all_edges(source);
    return true;
}

void cuts_free(struct cuts *cuts)
{
    if (cuts)
        free(cuts->matches);
    free(cuts);
}

bool slice_is_wanted(const struct slice *slice)
{
    const struct log_thread *thread = slice->thread;
    struct span window = thread->log->window;
    if (!thread->shown)
        return false;
    if (orphans_before(slice) || (holds_last_wait(slice) && overlaps(window, thread->last_wait)))
        return true;
    if (slice->span.end >= window.start)
        return slice->span.start <= window.end;
    bool reaches_in = false;
    for (const struct edge *edge = slice->edges; edge < slice->edges + slice->edge_count; edge++)
        reaches_in |= edge->kind == EDGE_ENTRY && end_of_edge(edge) >= window.start;
    done_with_edges(slice);
    return reaches_in;
}

static void clip(struct call *call, struct span window)
{
    call->flags |= call->start < window.start ? CALL_CLIPPED_START : 0;
    call->flags |= call->end > window.end ? CALL_CLIPPED_END : 0;
    call->start = clamp_to(window, call->start);
    call->end = clamp_to(window, call->end);
}

/* A wait counts for the calls around it even if the cuts take the one that it lies in. */
static bool cut_delay(const struct cuts *cuts, struct span window, struct note *note,
                      struct cut_level level)
{
    struct span span = {note->time, note->time + note->length};
    /* It stays inside the calls that are clipped with it. */
    if (span.start < span.end && window.end - window.start > 2 * cuts->step)
        window = (struct span){window.start + cuts->step, window.end - cuts->step};
    note->time = clamp_to(window, span.start);
    note->length = time_within(window, span);
    note->is_hidden = level.dropped || note->length < cuts->min_duration;
    return (note->length || (span.start == span.end && note->time == span.start)) &&
           (level.depth || !(note->depth || cuts->picks_functions));
}

/* Calls refer to notes by index, so a note that is cut cannot be removed. It becomes an argument
 * that no call refers to, which nothing shows. */
static void cut_note(const struct cuts *cuts, struct span window, struct note *note,
                     const struct cut_level *levels, size_t kept_calls)
{
    struct cut_level level = levels[note->depth];
    bool is_kept = note->kind >= NOTE_FAULTS ? cut_delay(cuts, window, note, level)
                                             : level.under && !level.dropped &&
                                                   clamp_to(window, note->time) == note->time;
    if (note_stands_alone(note) && !is_kept)
        note->kind = NOTE_ARGUMENT;
    note->next_call = (uint32_t)kept_calls;
    note->depth = level.depth;
}

void cut_batch(const struct cuts *cuts, const struct slice *slice, struct batch *batch,
               struct text *memory)
{
    struct span window = window_in_trace_time(slice->thread->log);
    struct cut_level *levels = levels_through(memory, slice->depth + batch->call_count + 1);
    /* The levels of calls that began before the batch. Backwards, so that each depth keeps what the
     * first exit to it found; the batch's own calls set the later ones. */
    for (const struct edge *edge = slice->edges + slice->edge_count; edge-- > slice->edges;)
        if (edge->kind != EDGE_ENTRY)
            levels[edge->depth] = edge->level;
    levels[slice->depth] = slice->level;
    size_t orphans = orphans_before(slice);
    if (orphans)
        levels[0] = slice->thread->orphans[orphans - 1]->level;

    size_t kept = 0, next_note = 0;
    for (size_t i = 0; i <= batch->call_count; i++) {
        for (; next_note < batch->note_count && batch->notes[next_note].next_call == i; next_note++)
            cut_note(cuts, window, &batch->notes[next_note], levels, kept);
        if (i == batch->call_count)
            break;
        struct call call = batch->calls[i];
        struct cut_level *level = &levels[call.depth + 1];
        *level = level[-1];
        call.depth = level->depth;
        if (descend(cuts, window, &call, level)) {
            if (slice->kept && i >= orphans)
                slice->kept[(i - orphans) / 8] |= 1U << (i - orphans) % 8;
            clip(&call, window);
            if (call.flags & CALL_HAS_EXTRA)
                batch->extra_numbers[kept] = batch->extra_numbers[i];
            batch->calls[kept++] = call;
        }
    }
    batch->call_count = kept;
}
