/* Pairs the edges of each thread's slices. An exit ends the innermost open call of its function,
 * and abandons the calls inside that one. */
#include "fdr/base/clock.h"
#include "tools/base/array.h"
#include "tools/trace/source.h"

#include <stdlib.h>
#include <sys/param.h>

/* The runtime does not measure a gap that is shorter. */
enum { LEAST_WAIT_NS = 20000 };

/* Until its call ends, an entry's `self` sums the time in its children. */
struct stitcher {
    struct log *log;
    struct log_thread *thread;
    uint64_t now, step;
    struct edge **stack;
    size_t depth;
    uint64_t outermost; /* Time in calls that ended with nothing open around them. */
    bool ends_measured;
    struct table open_calls; /* By id, plus 1: a stray exit must not cost a search. */
};

static void count_open(struct stitcher *stitcher, uint32_t id, int change)
{
    uint32_t count = MAX(table_get(&stitcher->open_calls, id), 1);
    table_set(&stitcher->open_calls, id, count + (uint32_t)change);
}

static void add_child_time(struct stitcher *stitcher, uint64_t time)
{
    *(stitcher->depth ? &stitcher->stack[stitcher->depth - 1]->self : &stitcher->outermost) += time;
}

/* There must be one. */
static struct call_extra *innermost_extra(struct stitcher *stitcher)
{
    struct edge *entry = stitcher->stack[stitcher->depth - 1];
    if (!(entry->flags & CALL_HAS_EXTRA)) {
        entry->flags |= CALL_HAS_EXTRA;
        *(entry->rest = edge_store_take(&stitcher->log->edges, sizeof *entry->rest)) =
            (struct edge_rest){0};
    }
    return &entry->rest->extra;
}

static void add_extra(struct stitcher *stitcher, const struct call_extra *more)
{
    if (!stitcher->depth)
        return;
    struct call_extra *extra = innermost_extra(stitcher);
    waits_add(&extra->total, &more->total);
    waits_add(&extra->self, &more->self);
    add_payloads(extra, more->first_payload, more->last_payload);
}

static void add_flags(struct stitcher *stitcher, uint8_t flags)
{
    if (stitcher->depth)
        stitcher->stack[stitcher->depth - 1]->flags |= flags;
}

/* In a log whose clock steps back, a wait may reach beyond its call. */
static void fit_waits(struct waits *waits, uint64_t time)
{
    waits->blocked = MIN(waits->blocked, time);
    waits->preempted = MIN(waits->preempted, time - waits->blocked);
    waits->assumed = MIN(waits->assumed, waits->blocked);
}

static void end_call(struct stitcher *stitcher, struct edge *edge, uint64_t start, uint8_t flags)
{
    uint64_t length = time_within(stitcher->log->window, (struct span){start, stitcher->now});
    edge->self = length - MIN(edge->self, length);
    edge->flags |= flags;
    add_child_time(stitcher, length);
    add_flags(stitcher, edge->flags & CALL_ESTIMATED ? CALL_ESTIMATED_SELF : 0);
    if (!(edge->flags & CALL_HAS_EXTRA)) {
        edge->end = stitcher->now;
        return;
    }
    struct call_extra *extra = &edge->rest->extra;
    edge->rest->end = stitcher->now;
    fit_waits(&extra->total, length);
    fit_waits(&extra->self, edge->self);
    add_extra(stitcher, &(struct call_extra){.total = extra->total});
}

static void pop(struct stitcher *stitcher, uint8_t flags)
{
    struct edge *entry = stitcher->stack[--stitcher->depth];
    count_open(stitcher, entry->id, -1);
    end_call(stitcher, entry, entry->time, flags);
}

static void stitch_exit(struct stitcher *stitcher, struct edge *exit)
{
    const struct fdr_log *file = &stitcher->log->file;
    struct log_thread *thread = stitcher->thread;
    if (table_get(&stitcher->open_calls, exit->id) > 1) {
        for (; stitcher->stack[stitcher->depth - 1]->id != exit->id;
             stitcher->now += stitcher->step)
            pop(stitcher, CALL_ABANDONED);
        pop(stitcher, (uint8_t)exit->flags);
    } else if (stitcher->depth || file->dialect.is_luge || file->fault_count) {
        /* Luge carries older calls into its logs, and damage may have taken the entry anywhere. */
        stitcher->log->unmatched_exits++;
    } else {
        thread->span.start -= thread->orphan_count ? 0 : stitcher->step;
        ARRAY_ADD(thread->orphans, thread->orphan_count) = exit;
        exit->kind = EDGE_ORPHAN;
        exit->self = stitcher->outermost;
        stitcher->outermost = 0;
        end_call(stitcher, exit, thread->span.start, CALL_CLIPPED_START);
    }
}

/* The survey knew nothing of earlier slices, so a time may have to rise to stay in order. */
static void advance(struct stitcher *stitcher, uint64_t time, uint32_t steps)
{
    stitcher->now = MAX(time, stitcher->now + stitcher->step * steps);
}

static void stitch_slice(struct stitcher *stitcher, struct slice *slice)
{
    slice->floor = stitcher->now;
    slice->depth = (uint32_t)stitcher->depth;
    if (!stitcher->thread->span.start)
        stitcher->thread->span.start = slice->span.start;
    uint32_t steps = 0;
    const struct share *share = slice->shares, *last_share = share + slice->share_count;
    for (struct edge *edge = slice->edges; edge < slice->edges + slice->edge_count; edge++) {
        add_child_time(stitcher, edge->closed);
        add_flags(stitcher, edge->outer_flags);
        if (share < last_share && share->edge == (size_t)(edge - slice->edges))
            add_extra(stitcher, &share++->extra);
        advance(stitcher, edge->time, edge->steps - steps);
        steps = edge->steps;
        if (edge->kind == EDGE_EXIT)
            stitch_exit(stitcher, edge);
        edge->time = stitcher->now;
        edge->depth = (uint32_t)stitcher->depth;
        if (edge->kind == EDGE_ENTRY) {
            edge->self = 0;
            ARRAY_ADD(stitcher->stack, stitcher->depth) = edge;
            count_open(stitcher, edge->id, 1);
        }
    }
    add_child_time(stitcher, slice->closed);
    add_flags(stitcher, slice->outer_flags);
    if (share < last_share)
        add_extra(stitcher, &share->extra);
    stitcher->ends_measured =
        slice->ends_measured || (stitcher->ends_measured && !slice->step_count);
    advance(stitcher, slice->span.end, slice->step_count - steps);
    slice->span.end = stitcher->now;
    done_with_edges(slice);
}

/* An orphan's call began before the log, so all that precedes its exit is one level deeper. */
static void deepen_below_orphans(struct log_thread *thread)
{
    uint32_t open = (uint32_t)thread->orphan_count;
    for (struct slice *slice = thread->slices; open; slice++) {
        slice->depth += open;
        for (struct edge *edge = slice->edges; edge < slice->edges + slice->edge_count; edge++) {
            open -= edge->kind == EDGE_ORPHAN;
            edge->depth += open;
        }
        done_with_edges(slice);
    }
}

static bool is_same_image(const struct log_thread *a, const struct log_thread *b)
{
    return a->id.image == b->id.image && a->id.pid == b->id.pid;
}

/* When the recording of these threads, which share an image, ended; 0 if that may differ. */
static uint64_t end_of_image(const struct log *log, const struct log_thread *first, size_t count)
{
    const struct fdr_summary_block *summary = log->summary;
    if (log->file.is_cut_short || (summary && summary->unwritten_calls))
        return 0;
    uint64_t end = 0;
    if (summary && summary->end_ticks && count == log->thread_count)
        end = time_of(log->scale, summary->end_ticks);
    for (size_t i = 0; i < count; i++)
        end = MAX(end, first[i].span.end);
    return end;
}

/* A thread that has written nothing for long is most likely asleep, unless a note says what it did.
 */
static void assume_last_wait(const struct trace_source *source, struct stitcher *stitcher,
                             uint64_t end)
{
    struct log_thread *thread = stitcher->thread;
    thread->last_wait = (struct span){0};
    if (!thread_has_waits(thread) || !stitcher->depth || stitcher->ends_measured ||
        end <= stitcher->now + scale(LEAST_WAIT_NS, source->units_per_second, NS_PER_SECOND))
        return;
    thread->last_wait = (struct span){stitcher->now + stitcher->step, end - stitcher->step};
    struct note note = note_of_last_wait(thread);
    struct waits waits = waits_of_note(&note, stitcher->log->window);
    add_extra(stitcher, &(struct call_extra){.total = waits, .self = waits});
}

static void stitch_image(const struct trace_source *source, struct log *log,
                         struct log_thread *threads, size_t count)
{
    struct stitcher *stitchers = array_new(count, sizeof *stitchers);
    for (size_t i = 0; i < count; i++) {
        struct log_thread *thread = &threads[i];
        stitchers[i] = (struct stitcher){.log = log, .thread = thread, .step = source->step};
        thread->span.start = thread->orphan_count = 0;
        for (size_t slice = 0; slice < thread->slice_count; slice++)
            stitch_slice(&stitchers[i], &thread->slices[slice]);
        thread->span.end = stitchers[i].now;
        deepen_below_orphans(thread);
        table_free(&stitchers[i].open_calls);
    }
    uint64_t end = end_of_image(log, threads, count);
    for (struct stitcher *stitcher = stitchers; stitcher < stitchers + count; stitcher++) {
        assume_last_wait(source, stitcher, end);
        while (stitcher->depth) {
            advance(stitcher, end, 1);
            pop(stitcher, CALL_CLIPPED_END);
        }
        free(stitcher->stack);
        table_free(&stitcher->open_calls);
        if (!stitcher->now)
            continue;
        uint64_t start = stitcher->thread->span.start;
        log->span.start = log->span.end ? MIN(log->span.start, start) : start;
        log->span.end = MAX(log->span.end, stitcher->now);
    }
    free(stitchers);
}

void stitch_log(const struct trace_source *source, struct log *log)
{
    log->span = (struct span){0};
    log->unmatched_exits = 0;
    for (size_t first = 0, end = 0; first < log->thread_count; first = end) {
        while (end < log->thread_count && is_same_image(&log->threads[first], &log->threads[end]))
            end++;
        stitch_image(source, log, log->threads + first, end - first);
    }
}
