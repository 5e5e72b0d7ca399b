#include "fdr/pool/log/save.h"

#include "fdr/base/output.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/log/outline.h"
#include "fdr/pool/log/pieces.h"
#include "fdr/pool/snapshot.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* One thread's pieces, without a gap. */
struct history {
    struct pool_piece *first, *end;
    const struct pool_piece *older; /* From here to `first` are those before it. */
    bool goes_on;                   /* Beyond the window. */
};

/* The ids of the open calls, outermost first. A segment lists only the outermost, so some are 0. */
struct stack {
    struct scratch memory;
    uint32_t depth;
    bool failed;
};

static uint32_t *ids_of(const struct stack *stack)
{
    return stack->memory.bytes;
}

static bool make_room(struct stack *stack, uint32_t depth)
{
    stack->failed |= !scratch_reserve(&stack->memory, (depth + 1ULL) * sizeof(uint32_t));
    return !stack->failed;
}

static void load_stack(struct stack *stack, const struct pool_piece *piece)
{
    uint32_t depth = piece->depth, listed = MIN(piece->listed, depth);
    stack->depth = 0;
    if (!make_room(stack, depth))
        return;
    memcpy(ids_of(stack), piece->segment->open_ids, listed * sizeof(uint32_t));
    memset(ids_of(stack) + listed, 0, (depth - listed) * sizeof(uint32_t));
    stack->depth = depth;
}

/* Follows the piece's records that are older than `ticks`, and returns the rest of it. */
static struct pool_piece replay(struct pool_piece piece, uint64_t ticks, struct stack *stack)
{
    struct fdr_record record;
    for (struct pool_piece rest = piece; piece_take(&rest, &record) && rest.ticks < ticks;
         piece = rest) {
        if (record_enters(&record) && stack && make_room(stack, stack->depth))
            ids_of(stack)[stack->depth++] = record.id;
        if (record_jumps(&record) && stack && stack->depth)
            ids_of(stack)[stack->depth - 1] = record.id | OPEN_ID_JUMPED;
        if (record_exits(&record) && stack && stack->depth)
            stack->depth--;
    }
    return piece;
}

/* An open call that was too deep to be listed is named by its exit. */
static void name_deep_calls(struct history history, struct stack *stack, uint32_t listed)
{
    uint32_t depth = stack->depth, lowest = depth;
    bool jumps_later = false; /* The call at `lowest`, within these pieces. */
    struct fdr_record record;
    for (const struct pool_piece *piece = history.first; piece < history.end && lowest > listed;
         piece++) {
        for (struct pool_piece rest = *piece; piece_take(&rest, &record);) {
            depth += record_enters(&record);
            depth -= record_exits(&record) && depth;
            if (record_jumps(&record) && depth && depth == lowest) {
                ids_of(stack)[depth - 1] = record.id;
                jumps_later = true;
            }
            if (depth >= lowest)
                continue;
            bool has_jumped = record.has_jumped && !jumps_later;
            ids_of(stack)[lowest = depth] = record.id | (has_jumped ? OPEN_ID_JUMPED : 0);
            jumps_later = false;
        }
    }
}

/* Calls that neither began nor ended in the window and were not listed cannot be shown. */
static void drop_nameless(struct stack *stack)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stack->depth; i++)
        if (ids_of(stack)[i])
            ids_of(stack)[kept++] = ids_of(stack)[i];
    stack->depth = kept;
}

/* Open calls that are neither listed nor reached by an exit are never shown. Leaving them out at
 * once keeps the work in step with the records, whatever depth a segment claims. */
static void leave_out_unreachable_calls(struct history history)
{
    uint64_t reachable = history.first->listed + 1ULL;
    for (const struct pool_piece *piece = history.first; piece < history.end; piece++)
        reachable += piece->size / sizeof(struct fdr_function);
    history.first->depth = (uint32_t)MIN(history.first->depth, reachable);
}

/* Takes the next thread's newest unbroken run of pieces that touch the window. */
static struct history next_history(struct pool_piece **at, struct pool_piece *end,
                                   const struct save_request *request, uint64_t *overwritten_calls)
{
    struct history history = {*at, *at, *at, false};
    uint32_t serial = (*at)->serial;
    for (; *at < end && (*at)->serial == serial; ++*at) {
        struct pool_piece *piece = *at;
        /* A segment that was copied unfinished went on before the next began. */
        bool after_unfinished = history.end > history.first && !history.end[-1].finished;
        if (after_unfinished || (request->until && piece->ticks > request->until)) {
            history.goes_on |=
                history.end > history.first && piece->sequence == history.end[-1].sequence + 1;
            continue;
        }
        bool gap = piece > history.first && piece[-1].sequence + 1 != piece->sequence;
        for (; gap && history.first < piece; history.first++)
            if (history.first->segment->last_ticks >= request->since)
                *overwritten_calls += history.first->calls;
        if (piece->ticks < request->since)
            history.first = piece;
        history.end = piece + 1;
    }
    if (history.first < history.end)
        leave_out_unreachable_calls(history);
    return history;
}

/* The thread's first piece within the window, and the calls open there. */
static struct pool_piece window_start(struct history history, uint64_t since, struct stack *stack)
{
    load_stack(stack, history.first);
    return replay(*history.first, since, stack);
}

/* When a thread found no next chunk, nothing says how long its open calls lasted. */
static void abandon_open_calls(struct pool_writer *out, struct history history, struct stack *stack)
{
    struct fdr_writer *writer = &out->writer;
    struct pool_piece rest = {0};
    for (const struct pool_piece *piece = history.first; piece < history.end; piece++)
        rest = replay(*piece, UINT64_MAX, stack);
    if (!stack->depth)
        return;
    struct fdr_tsc_wrap note = fdr_note(rest.ticks, FDR_NOTE_ABANDONED, stack->depth);
    fdr_write_records(writer, &note, sizeof note);
    while (stack->depth) {
        uint32_t id = xray_id(&out->xray_ids, ids_of(stack)[--stack->depth]);
        struct fdr_function exit = fdr_function(id, FDR_EXIT, 0);
        note = fdr_note(rest.ticks, FDR_NOTE_RETURN, id & ~OPEN_ID_JUMPED);
        if (id & OPEN_ID_JUMPED)
            fdr_write_records(writer, &note, sizeof note);
        else
            fdr_write_records(writer, &exit, sizeof exit);
    }
}

/* Writes the calls that are open at the track's first record in the window. Returns how many. */
static uint32_t write_beginning(struct fdr_writer *writer, struct history history, uint64_t origin,
                                const struct save_request *request, const struct stack *stack)
{
    const struct slow_call *slow = request->slow;
    struct pool_piece edge = *history.first;
    struct outline_end end = {edge.ticks, ids_of(stack), stack->depth, history.older,
                              history.first};
    if (slow && slow->call.thread_serial == edge.serial && outline_fits(slow, end)) {
        fdr_write_block(writer, FDR_BLOCK_OUTLINE, &end.ticks, sizeof end.ticks);
        edge.ticks = request->since;
        write_thread_start(writer, &edge, origin, end.open_ids, slow->depth);
        fdr_write_thread(writer, &edge.segment->thread, edge.ticks, edge.segment->cpu);
        return slow->depth + outline_write(writer, slow, end);
    }
    /* Carried calls stand at the window's edge, though the record before it may be far older. */
    if (stack->depth)
        edge.ticks = MAX(edge.ticks, request->since);
    write_thread_start(writer, &edge, origin, end.open_ids, stack->depth);
    return stack->depth;
}

/* Returns false if some of the track's records in the window have been overwritten. */
static bool write_history(struct pool_writer *out, const struct pool *pool, struct history history,
                          uint64_t overwritten_until, uint64_t origin,
                          const struct save_request *request, struct stack *stack,
                          struct log_totals *totals)
{
    struct fdr_writer *writer = &out->writer;
    struct pool_piece *first = history.first, *last = history.end - 1;
    const struct pool_segment *newest = last->segment;
    /* Its next segment has been overwritten, or never came for want of a chunk, or is about to
     * come. */
    bool unfollowed = last->finished && !(newest->paused && newest->progress) && !history.goes_on &&
                      (!request->until || newest->last_ticks < request->until);
    bool broken_off =
        unfollowed && progress_depth(newest->final) && pool->header->chunks.lost_calls;
    if (unfollowed && !last->is_last && newest->last_ticks <= overwritten_until) {
        for (const struct pool_piece *piece = first; piece <= last; piece++)
            if (piece->segment->last_ticks >= request->since)
                totals->summary.overwritten_calls += piece->calls;
        return newest->last_ticks < request->since && !progress_depth(newest->final);
    }
    bool is_whole = !first->sequence || first->ticks <= request->since;
    *first = window_start(history, request->since, stack);
    if (request->until) {
        struct pool_piece rest = replay(*last, request->until + 1, NULL);
        last->size -= rest.size;
        last->calls -= rest.calls;
    }
    bool silent = true;
    for (const struct pool_piece *piece = first; piece <= last; piece++)
        silent = silent && !piece->size;
    if (silent && (!stack->depth || broken_off))
        return is_whole;
    if (stack->depth > first->listed)
        name_deep_calls(history, stack, first->listed);
    drop_nameless(stack);
    xray_ids_choose(&out->xray_ids, pool, newest->naming);
    for (uint32_t i = 0; i < stack->depth; i++)
        ids_of(stack)[i] = xray_id(&out->xray_ids, ids_of(stack)[i]);

    write_process(out, newest);
    write_thread_name(writer, &newest->thread);
    count_track(totals, &newest->thread);
    totals->calls += write_beginning(writer, history, origin, request, stack);
    for (const struct pool_piece *piece = first; piece <= last; piece++) {
        struct pool_piece changed = *piece;
        stack->failed |= !xray_ids_change(&out->xray_ids, &changed);
        write_piece(writer, &changed);
        totals->calls += piece->calls;
    }
    if (broken_off)
        abandon_open_calls(out, history, stack);
    return is_whole;
}

static uint64_t find_origin(const struct pool_snapshot *snapshot,
                            const struct save_request *request, struct stack *stack)
{
    uint64_t origin = UINT64_MAX, ignored = 0;
    for (struct pool_piece *at = snapshot->pieces, *end = at + snapshot->count; at < end;) {
        struct history history = next_history(&at, end, request, &ignored);
        if (history.first == history.end)
            continue;
        struct pool_piece first = window_start(history, request->since, stack);
        if (stack->depth || first.size || history.end - history.first > 1)
            origin = MIN(origin, MAX(stack->depth ? first.ticks : piece_first_ticks(&first),
                                     request->since));
    }
    return origin;
}

static int write_snapshot(struct pool_writer *out, const struct pool *pool,
                          const struct pool_snapshot *snapshot, const struct save_request *request,
                          struct log_totals *totals)
{
    struct stack stack = {0};
    uint64_t overwritten_calls = 0;
    bool is_whole = true;
    /* Names first, so that a log that is cut short still has them. */
    write_new_blocks(out, pool);
    if (snapshot->count) {
        uint64_t origin = request->slow ? request->since : find_origin(snapshot, request, &stack);
        for (struct pool_piece *at = snapshot->pieces, *end = at + snapshot->count; at < end;) {
            struct history history = next_history(&at, end, request, &overwritten_calls);
            if (history.first < history.end)
                is_whole &= write_history(out, pool, history, snapshot->overwritten_until, origin,
                                          request, &stack, totals);
        }
    }
    scratch_free(&stack.memory);
    if (stack.failed)
        return -ENOMEM;
    if (request->slow)
        fdr_write_block(&out->writer, FDR_BLOCK_TRIGGER, &request->slow->call,
                        sizeof request->slow->call);
    if (request->usual_size)
        fdr_write_block(&out->writer, FDR_BLOCK_USUAL, request->usual, request->usual_size);
    /* What was overwritten before or after a window is not missing from it. */
    if (snapshot->overwritten_until >= request->since && !(is_whole && request->slow))
        overwritten_calls += snapshot->overwritten_calls;
    totals->summary.end_ticks = request->end_ticks;
    totals->summary.overwritten_calls += overwritten_calls;
    totals->summary.flags = request->recovered ? FDR_SUMMARY_RECOVERED : 0;
    return write_pool_end(out, pool, request->died, totals);
}

int pool_save(const struct pool *pool, int fd, struct save_request request,
              struct log_totals *totals)
{
    *totals = (struct log_totals){0};
    struct pool_snapshot snapshot;
    int error = pool_snapshot(pool, request.since, request.is_still, &snapshot);
    if (error)
        return error;
    if (!request.end_ticks && !request.recovered)
        request.end_ticks = snapshot.taken_at;
    if (!request.is_still && !request.until)
        request.until = MAX(request.end_ticks, snapshot.taken_at) + 1;
    struct fdr_clock clock = pool_clock(pool);
    if (!clock.ticks_per_second)
        clock = fdr_clock_start();
    else if (!request.recovered)
        fdr_clock_refine(&clock);
    struct scratch memory = {0};
    error = -ENOMEM;
    if (scratch_reserve(&memory, sizeof(struct pool_writer))) {
        struct pool_writer *out = memory.bytes;
        pool_writer_start(out, fd, clock);
        uint64_t *limit = &out->writer.size_limit;
        bool disk_is_tighter = request.spares_disk && output_room(fd) < *limit;
        *limit = disk_is_tighter ? output_room(fd) : *limit;
        error = write_snapshot(out, pool, &snapshot, &request, totals);
        error = error == -EFBIG && disk_is_tighter ? -ENOSPC : error;
        pool_writer_free(out);
    }
    scratch_free(&memory);
    return pool_snapshot_free(pool, &snapshot) || error ? error : -ESTALE;
}
