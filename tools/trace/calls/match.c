#include "tools/trace/calls/match.h"

#include "fdr/read/window.h"
#include "tools/base/array.h"
#include "tools/base/message.h"

#include <stdlib.h>
#include <sys/param.h>

/* An open call. The stack's bottom, with the id 0, stands for whatever is open outside. Until a
 * call ends, its `self` sums the time in its children. */
struct frame {
    struct call *call;
    uint32_t id, steps;
};

/* What every function record needs, and so stays in registers. */
struct cursor {
    struct frame *top;
    struct call *next;
    uint64_t now, step;
    uint32_t steps, depth;
    struct span window;
    uint8_t tail_flags; /* For a call that ends with a tail exit. */
};

struct matcher {
    struct cursor cursor;
    struct match *match;
    const struct slice *slice;
    const struct log *log;
    const struct edge *stitched; /* The next edge; unused in the survey. */
    bool surveying;
    uint64_t carried, flagged_exits; /* Entries and exits that a note has announced. */
    uint8_t exit_flags;
};

static inline void advance(struct cursor *cursor, uint64_t time)
{
    cursor->now = MAX(time, cursor->now + cursor->step);
    cursor->steps++;
}

static inline void enter(struct cursor *cursor, uint32_t id)
{
    struct call *call = cursor->next++;
    call->start = cursor->now;
    call->self = 0;
    call->function = id;
    call->depth = cursor->depth++;
    call->first_note = call->note_count = call->flags = 0;
    *++cursor->top = (struct frame){call, id, cursor->steps};
}

static inline void leave(struct cursor *cursor)
{
    struct call *call = cursor->top--->call;
    uint64_t length = time_within(cursor->window, (struct span){call->start, cursor->now});
    call->end = cursor->now;
    call->self = length - call->self;
    cursor->top->call->self += length;
    cursor->depth--;
}

/* Takes entries, and exits of the innermost call; returns where something else stands. */
__attribute__((always_inline)) static inline const uint8_t *
match_plain_with(struct matcher *matcher, const uint8_t *start, const uint8_t *end, uint64_t *clock,
                 struct span window, uint64_t step)
{
    struct cursor cursor = matcher->cursor;
    cursor.window = window;
    cursor.step = step;
    struct tick_scale scale = matcher->log->scale;
    uint64_t ticks = *clock;
    const struct fdr_function *at = (const void *)start,
                              *last = at + (size_t)(end - start) / sizeof *at;
    for (; at < last; at++) {
        struct fdr_record record = {.ticks = ticks};
        if (!fdr_decode_function(*at, &record))
            break;
        if (!fdr_is_exit(record.kind)) {
            advance(&cursor, time_of(scale, ticks = record.ticks));
            enter(&cursor, record.id);
        } else if (cursor.top->id == record.id) {
            advance(&cursor, time_of(scale, ticks = record.ticks));
            if (record.kind == FDR_TAIL_EXIT)
                cursor.top->call->flags |= cursor.tail_flags;
            leave(&cursor);
        } else {
            break;
        }
    }
    matcher->cursor = cursor;
    *clock = ticks;
    return (const uint8_t *)at;
}

/* Nearly all the time goes here. Constants for the usual cases save a third of it. */
__attribute__((noinline)) static const uint8_t *
match_plain(struct matcher *matcher, const uint8_t *at, const uint8_t *end, uint64_t *clock)
{
    const struct span all = {0, UINT64_MAX}, window = matcher->cursor.window;
    if (window.start != all.start || window.end != all.end)
        return match_plain_with(matcher, at, end, clock, window, matcher->cursor.step);
    return matcher->cursor.step ? match_plain_with(matcher, at, end, clock, all, 1)
                                : match_plain_with(matcher, at, end, clock, all, 0);
}

static void add_edge(struct match *match, struct edge edge)
{
    ARRAY_ADD(match->edges, match->edge_count) = edge;
}

/* Turns the open calls into edges. Returns the time in whole calls since the last of them. */
static uint64_t flush_stack(struct matcher *matcher)
{
    struct frame *bottom = matcher->match->stack, *top = matcher->cursor.top;
    uint64_t closed = top->call->self;
    for (struct frame *frame = bottom + 1; frame <= top; frame++) {
        struct call *call = frame->call;
        if (matcher->surveying) {
            add_edge(matcher->match, (struct edge){.time = call->start,
                                                   .closed = frame[-1].call->self,
                                                   .steps = frame->steps,
                                                   .id = frame->id,
                                                   .flags = (uint8_t)call->flags});
        } else if (matcher->stitched < matcher->slice->edges + matcher->slice->edge_count) {
            const struct edge *edge = matcher->stitched++;
            call->end = edge->end;
            call->self = edge->self;
            call->flags = edge->flags;
        }
    }
    bottom->call->self = 0;
    matcher->cursor.top = bottom;
    return closed;
}

static _Noreturn void refuse_changed(const struct log *log)
{
    fail(EXIT_FAILURE, "%s changed or became unreadable while it was being read", log->path);
}

static void exit_beyond_slice(struct matcher *matcher, uint32_t id, uint8_t flags)
{
    struct cursor *cursor = &matcher->cursor;
    uint64_t closed = flush_stack(matcher);
    if (matcher->surveying) {
        add_edge(matcher->match, (struct edge){.time = cursor->now,
                                               .closed = closed,
                                               .steps = cursor->steps,
                                               .id = id,
                                               .kind = EDGE_EXIT,
                                               .flags = flags});
        return;
    }
    if (matcher->stitched == matcher->slice->edges + matcher->slice->edge_count)
        refuse_changed(matcher->log);
    cursor->now = matcher->stitched->time;
    cursor->depth = matcher->stitched++->depth;
}

static void match_function(struct matcher *matcher, const struct fdr_record *record)
{
    struct cursor *cursor = &matcher->cursor;
    advance(cursor, time_of(matcher->log->scale, record->ticks));
    if (!fdr_is_exit(record->kind)) {
        enter(cursor, record->id);
        cursor->top->call->flags = matcher->carried ? CALL_CLIPPED_START : 0;
        matcher->carried -= matcher->carried != 0;
        return;
    }
    uint8_t flags = matcher->flagged_exits ? matcher->exit_flags : 0;
    matcher->flagged_exits -= matcher->flagged_exits != 0;
    if (record->has_jumped && matcher->log->ends_at_jumps)
        return;
    flags |= record->kind == FDR_TAIL_EXIT ? cursor->tail_flags : 0;
    const struct frame *frame = cursor->top;
    while (frame->id && frame->id != record->id)
        frame--;
    if (!frame->id) {
        exit_beyond_slice(matcher, record->id, flags);
        return;
    }
    for (; cursor->top > frame; advance(cursor, 0)) {
        cursor->top->call->flags |= CALL_ABANDONED;
        leave(cursor);
    }
    frame->call->flags |= flags;
    leave(cursor);
}

static void add_note(struct matcher *matcher, struct note note, uint64_t ticks)
{
    struct match *match = matcher->match;
    struct batch *batch = &match->batch;
    struct cursor *cursor = &matcher->cursor;
    struct call *call = cursor->top->id ? cursor->top->call : NULL;
    if (note_stands_alone(&note)) {
        advance(cursor, time_of(matcher->log->scale, ticks));
    } else {
        if (call && !call->note_count)
            call->first_note = (uint32_t)batch->note_count;
        if (!call || call->first_note + call->note_count != batch->note_count ||
            call->note_count == UINT16_MAX)
            return;
        call->note_count++;
    }
    note.time = cursor->now;
    note.next_call = (uint32_t)(cursor->next - batch->calls);
    note.depth = cursor->depth;
    if (batch->note_count == match->note_capacity) {
        match->note_capacity = 2 * match->note_capacity + 16;
        batch->notes = array_resize(batch->notes, match->note_capacity, sizeof note);
    }
    batch->notes[batch->note_count++] = note;
}

static void match_event(struct matcher *matcher, const struct fdr_record *record)
{
    const char *start = (const char *)record->payload;
    size_t size = record->payload_size, name_size;
    struct note note = {.kind = record->type == FDR_TYPED_EVENT ? NOTE_TYPED : NOTE_CUSTOM,
                        .value = record->value,
                        .data = {start, size},
                        .cut_from = record->cut_from};
    if (record->kind == FDR_PAYLOAD_ORIGIN)
        return;
    if (record->kind == FDR_PAYLOAD_DETAIL) {
        note.kind = NOTE_DETAIL;
    } else if (record->kind == FDR_PAYLOAD_MARK) {
        note.kind = NOTE_MARK;
        note.name = (struct bytes){start, name_size = strnlen(start, size)};
        name_size += name_size < size;
        note.data = (struct bytes){start + name_size, size - name_size};
    } else if (record->kind == FDR_PAYLOAD_COUNTER && size >= sizeof note.value) {
        note.kind = NOTE_COUNTER;
        memcpy(&note.value, start, sizeof note.value);
        note.name = (struct bytes){start + sizeof note.value, size - sizeof note.value};
        note.data.size = 0;
    }
    add_note(matcher, note, record->event_ticks);
}

static void match_wrap(struct matcher *matcher, const struct fdr_record *record)
{
    if (record->kind == FDR_NOTE_CARRIED) {
        matcher->carried = record->value;
    } else if (record->kind == FDR_NOTE_ABANDONED || record->kind == FDR_NOTE_CLIPPED) {
        matcher->flagged_exits = record->value;
        matcher->exit_flags = record->kind == FDR_NOTE_CLIPPED ? CALL_CLIPPED_END : CALL_ABANDONED;
    } else if (record->kind == FDR_NOTE_JUMP && matcher->log->ends_at_jumps) {
        match_function(
            matcher,
            &(struct fdr_record){.ticks = record->ticks, .kind = FDR_TAIL_EXIT, .id = record->id});
    } else if (record->kind == FDR_NOTE_LOST || record->kind == FDR_NOTE_RUNNER) {
        enum note_kind kind = record->kind == FDR_NOTE_LOST ? NOTE_LOST : NOTE_RUNNER;
        add_note(matcher, (struct note){.kind = kind, .value = record->value}, record->ticks);
    }
}

static void match_record(struct matcher *matcher, const struct fdr_record *record)
{
    if (record->type == FDR_FUNCTION)
        match_function(matcher, record);
    else if (record->type == FDR_CALL_ARGUMENT)
        add_note(matcher, (struct note){.kind = NOTE_ARGUMENT, .value = record->value}, 0);
    else if (record->type == FDR_CUSTOM_EVENT || record->type == FDR_TYPED_EVENT)
        match_event(matcher, record);
    else if (record->type == FDR_TSC_WRAP)
        match_wrap(matcher, record);
}

/* Returns how many of the run's bytes are records. */
static size_t match_run(struct matcher *matcher, const struct fdr_run *run, const uint8_t *bytes)
{
    struct fdr_record record = {.ticks = run->ticks};
    const uint8_t *at = bytes, *end = bytes + run->size;
    for (;;) {
        if (!matcher->carried && !matcher->flagged_exits)
            at = match_plain(matcher, at, end, &record.ticks);
        size_t size = fdr_decode(matcher->log->file.dialect, at, (size_t)(end - at), &record);
        if (!size || size > (size_t)(end - at))
            return (size_t)(at - bytes);
        match_record(matcher, &record);
        at += size;
    }
}

static struct matcher start_slice(struct match *match, const struct slice *slice, uint64_t step)
{
    const struct log *log = slice->thread->log;
    match->bytes.size = 0;
    for (const struct fdr_run *run = slice->runs; run < slice->runs + slice->run_count; run++) {
        char *to = text_room(&match->bytes, run->size);
        if (fdr_read_at(log->file.fd, to, run->size, run->offset) != run->size)
            refuse_changed(log);
        match->bytes.size += run->size;
    }
    size_t most = match->bytes.size / sizeof(struct fdr_function) + 1;
    most += orphans_before(slice);
    if (most > match->capacity) {
        match->capacity = most;
        match->batch.calls = array_resize(match->batch.calls, most, sizeof(struct call));
        match->stack = array_resize(match->stack, most, sizeof(struct frame));
    }
    match->outside.self = 0;
    match->stack[0] = (struct frame){.call = &match->outside};
    match->batch.note_count = 0;
    struct cursor cursor = {
        .top = match->stack, .next = match->batch.calls, .step = step, .window = log->window};
    /* Other logs do not tell a jump that went unseen from any other. */
    if (log->file.dialect.is_luge && log->file.header.luge_version > 1 && !log->ends_at_jumps)
        cursor.tail_flags = CALL_LOWER_BOUND;
    return (struct matcher){.cursor = cursor, .match = match, .slice = slice, .log = log};
}

/* Shortens each damaged run, and returns whether there was none. */
static bool survey_runs(struct matcher *matcher)
{
    struct match *match = matcher->match;
    const uint8_t *bytes = (const uint8_t *)match->bytes.start;
    size_t faults_before = match->fault_count;
    for (uint32_t i = 0; i < matcher->slice->run_count; i++) {
        struct fdr_run *run = &matcher->slice->runs[i];
        size_t size = run->size,
               good = fdr_run_is_intact(run, bytes) ? match_run(matcher, run, bytes) : 0;
        if (good < size) {
            run->size = (uint32_t)fdr_sound_size(matcher->log->file.dialect, bytes, good);
            run->has_checksum = false;
            ARRAY_ADD(match->faults, match->fault_count) =
                (struct fdr_fault){run->offset + run->size, size - run->size, NULL};
        }
        bytes += size;
    }
    return match->fault_count == faults_before;
}

static uint64_t first_time(const struct match *match)
{
    const struct batch *batch = &match->batch;
    uint64_t time = batch->call_count ? batch->calls[0].start : UINT64_MAX;
    time = batch->note_count ? MIN(time, batch->notes[0].time) : time;
    time = match->edge_count ? MIN(time, match->edges[0].time) : time;
    return time == UINT64_MAX ? 0 : time;
}

void match_to_survey(struct match *match, struct slice *slice, uint64_t step)
{
    struct matcher matcher;
    match->fault_count = 0;
    do {
        match->edge_count = 0;
        matcher = start_slice(match, slice, step);
        matcher.surveying = true;
    } while (!survey_runs(&matcher));
    slice->closed = flush_stack(&matcher);
    match->batch.call_count = (size_t)(matcher.cursor.next - match->batch.calls);
    slice->call_count = (uint32_t)match->batch.call_count;
    slice->step_count = matcher.cursor.steps;
    slice->span = (struct span){first_time(match), matcher.cursor.now};
}

void match_in_full(struct match *match, const struct slice *slice, uint64_t step)
{
    const struct log_thread *thread = slice->thread;
    struct matcher matcher = start_slice(match, slice, step);
    matcher.stitched = slice->edges;
    matcher.cursor.now = slice->floor;
    matcher.cursor.depth = slice->depth;
    for (size_t i = orphans_before(slice); i--;)
        *matcher.cursor.next++ = call_of_edge(thread, thread->orphans[i]);
    const uint8_t *bytes = (const uint8_t *)match->bytes.start;
    for (const struct fdr_run *run = slice->runs; run < slice->runs + slice->run_count; run++) {
        if (match_run(&matcher, run, bytes) < run->size)
            refuse_changed(thread->log);
        bytes += run->size;
    }
    flush_stack(&matcher);
    match->batch.call_count = (size_t)(matcher.cursor.next - match->batch.calls);
}

void match_free(struct match *match)
{
    free(match->batch.calls);
    free(match->batch.notes);
    text_free(&match->batch.output);
    free(match->edges);
    free(match->faults);
    text_free(&match->bytes);
    free(match->stack);
}
