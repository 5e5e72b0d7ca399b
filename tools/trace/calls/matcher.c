#include "tools/trace/calls/matcher.h"

#include "tools/base/array.h"
#include "tools/base/message.h"

#include <stdlib.h>

static const struct call_extra no_extra;

_Noreturn void refuse_changed(const struct log *log)
{
    fail(EXIT_FAILURE, "%s changed or became unreadable while it was being read", log->path);
}

void append_note(struct matcher *matcher, struct note note)
{
    struct match *match = matcher->match;
    struct batch *batch = &match->batch;
    note.time = matcher->cursor.now;
    note.next_call = (uint32_t)(matcher->cursor.next - batch->calls);
    note.depth = matcher->cursor.depth;
    if (batch->note_count == match->note_capacity) {
        match->note_capacity = 2 * match->note_capacity + 16;
        batch->notes = array_resize(batch->notes, match->note_capacity, sizeof note);
    }
    batch->notes[batch->note_count++] = note;
}

/* Returns its number. */
static uint32_t add_extra(struct matcher *matcher, struct call *call, struct call_extra extra)
{
    struct match *match = matcher->match;
    struct batch *batch = &match->batch;
    if (matcher->extra_count == match->extra_capacity) {
        match->extra_capacity = 2 * match->extra_capacity + 16;
        batch->extras = array_resize(batch->extras, match->extra_capacity, sizeof extra);
    }
    batch->extras[matcher->extra_count] = extra;
    if (call != &match->outside) {
        call->flags |= CALL_HAS_EXTRA;
        batch->extra_numbers[call - batch->calls] = matcher->extra_count;
    }
    return matcher->extra_count++;
}

static void drop_ended_holders(struct matcher *matcher)
{
    const struct match *match = matcher->match;
    const struct holder *holders = match->holders;
    struct call_extra *extras = match->batch.extras;
    size_t height = (size_t)(matcher->cursor.top - match->stack);
    for (; matcher->holder_count > 1; matcher->holder_count--) {
        size_t last = matcher->holder_count - 1;
        if (last <= height && holders[last].call == match->stack[last].call)
            return;
        waits_add(&extras[holders[last - 1].extra].total, &extras[holders[last].extra].total);
    }
}

struct call_extra *innermost_extra(struct matcher *matcher)
{
    struct match *match = matcher->match;
    drop_ended_holders(matcher);
    for (struct frame *frame = match->stack + matcher->holder_count; frame <= matcher->cursor.top;
         frame++)
        match->holders[matcher->holder_count++] =
            (struct holder){frame->call, add_extra(matcher, frame->call, no_extra)};
    return &match->batch.extras[match->holders[matcher->holder_count - 1].extra];
}

static void make_edges(struct matcher *matcher)
{
    struct match *match = matcher->match;
    for (size_t i = 0; match->stack + i <= matcher->cursor.top; i++) {
        const struct frame *frame = &match->stack[i];
        if (i)
            ARRAY_ADD(match->edges, match->edge_count) =
                (struct edge){.time = frame->call->start,
                              .closed = frame[-1].call->self,
                              .steps = frame->steps,
                              .id = frame->id,
                              .outer_flags = frame[-1].call->flags & FLAGS_FROM_WITHIN,
                              .flags = frame->call->flags & ~CALL_HAS_EXTRA};
        if (i >= matcher->holder_count)
            continue;
        const struct call_extra *extra = &match->batch.extras[match->holders[i].extra];
        if (memcmp(extra, &no_extra, sizeof *extra) != 0)
            ARRAY_ADD(match->shares, match->share_count) =
                (struct share){match->edge_count, *extra};
    }
}

static void complete_from_edge(struct matcher *matcher, struct call *call, const struct edge *edge)
{
    call->end = end_of_edge(edge);
    call->self = edge->self;
    call->flags = edge->flags;
    if (edge->flags & CALL_HAS_EXTRA)
        add_extra(matcher, call, edge->rest->extra);
}

struct remainder flush_stack(struct matcher *matcher)
{
    const struct slice *slice = matcher->slice;
    struct frame *bottom = matcher->match->stack, *top = matcher->cursor.top;
    struct remainder remainder = {top->call->self, top->call->flags & FLAGS_FROM_WITHIN};
    drop_ended_holders(matcher);
    if (matcher->surveying)
        make_edges(matcher);
    else
        for (const struct frame *frame = bottom + 1;
             frame <= top && matcher->stitched < slice->edges + slice->edge_count; frame++)
            complete_from_edge(matcher, frame->call, matcher->stitched++);
    *bottom->call = (struct call){0};
    matcher->cursor.top = bottom;
    matcher->holder_count = 0;
    return remainder;
}

static void exit_beyond_slice(struct matcher *matcher, uint32_t id, uint8_t flags)
{
    struct cursor *cursor = &matcher->cursor;
    struct match *match = matcher->match;
    struct remainder remainder = flush_stack(matcher);
    if (matcher->surveying) {
        ARRAY_ADD(match->edges, match->edge_count) = (struct edge){.time = cursor->now,
                                                                   .closed = remainder.closed,
                                                                   .steps = cursor->steps,
                                                                   .id = id,
                                                                   .kind = EDGE_EXIT,
                                                                   .outer_flags = remainder.flags,
                                                                   .flags = flags};
        return;
    }
    if (matcher->stitched == matcher->slice->edges + matcher->slice->edge_count)
        refuse_changed(matcher->log);
    cursor->now = matcher->stitched->time;
    cursor->depth = matcher->stitched++->depth;
}

void match_function(struct matcher *matcher, const struct fdr_record *record, bool is_estimated)
{
    struct cursor *cursor = &matcher->cursor;
    advance(cursor, time_of(matcher->log->scale, record->ticks));
    if (!fdr_is_exit(record->kind)) {
        enter(cursor, record->id);
        cursor->top->call->flags = matcher->carried ? CALL_CLIPPED_START : 0;
        matcher->carried -= matcher->carried != 0;
        mark_estimate(cursor, is_estimated ? CALL_ESTIMATED_START : 0);
        return;
    }
    uint8_t flags = matcher->flagged_exits ? matcher->exit_flags : 0;
    matcher->flagged_exits -= matcher->flagged_exits != 0;
    if (record->has_jumped && matcher->log->ends_at_jumps)
        return;
    flags |= record->kind == FDR_TAIL_EXIT ? cursor->tail_flags : 0;
    uint8_t estimate = is_estimated ? CALL_ESTIMATED_END : 0;
    const struct frame *frame = cursor->top;
    while (frame->id && frame->id != record->id)
        frame--;
    if (!frame->id) {
        exit_beyond_slice(matcher, record->id, flags | estimate);
        return;
    }
    for (; cursor->top > frame; advance(cursor, 0)) {
        cursor->top->call->flags |= CALL_ABANDONED;
        mark_estimate(cursor, estimate);
        leave(cursor);
    }
    frame->call->flags |= flags;
    mark_estimate(cursor, estimate);
    leave(cursor);
}
