#include "tools/trace/calls/match.h"

#include "fdr/read/window.h"
#include "tools/base/array.h"
#include "tools/trace/calls/untimed.h"

#include <stdlib.h>

/* Hands a slice's records to the matcher. */
struct reader {
    struct matcher matcher;
    struct untimed_run run; /* Only if it has weights. */
    enum timing timing;     /* Of the next function record. */
    uint32_t estimates;     /* A bit for each of the next records, from FDR_NOTE_ESTIMATES. */
};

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
        if (!fdr_decode_function(*at, &record) || !is_usual(&cursor, &record))
            break;
        match_usual(&cursor, &record, time_of(scale, ticks = record.ticks), false);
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

static bool next_is_estimated(struct reader *reader)
{
    bool is_estimated = reader->estimates & 1;
    reader->estimates >>= 1;
    return is_estimated;
}

static bool expects_noted_records(const struct reader *reader)
{
    return reader->matcher.carried || reader->matcher.flagged_exits || reader->estimates;
}

static void end_untimed_run(struct reader *reader, uint64_t ticks)
{
    if (reader->run.weights)
        untimed_end(&reader->run, ticks);
}

static void take_function(struct reader *reader, const struct fdr_record *record)
{
    if (reader->run.weights && !expects_noted_records(reader))
        untimed_take(&reader->run, record, reader->timing);
    else
        match_function(&reader->matcher, record, next_is_estimated(reader));
    reader->timing = TIMING_UNSAID;
}

/* `before` is the clock before the note. */
static void take_delay(struct reader *reader, enum note_kind kind, const struct fdr_record *record,
                       uint64_t before)
{
    uint64_t start = kind >= NOTE_STALL ? MIN(before, record->ticks) : record->ticks;
    struct delay delay = {kind, record->ticks - start, record->value};
    if (reader->run.weights)
        untimed_take_delay(&reader->run, delay, start);
    else
        match_delay(&reader->matcher, delay, start, next_is_estimated(reader));
}

static void take_wrap(struct reader *reader, const struct fdr_record *record, uint64_t before)
{
    struct matcher *matcher = &reader->matcher;
    switch (record->kind) {
    case FDR_NOTE_JUMP:
        reader->timing = timing_after(record);
        if (matcher->log->ends_at_jumps)
            take_function(reader, &(struct fdr_record){.ticks = record->ticks,
                                                       .kind = FDR_TAIL_EXIT,
                                                       .id = record->id});
        break;
    case FDR_NOTE_CARRIED:
        end_untimed_run(reader, record->ticks);
        matcher->carried = record->value;
        break;
    case FDR_NOTE_ABANDONED:
    case FDR_NOTE_CLIPPED:
        end_untimed_run(reader, record->ticks);
        matcher->flagged_exits = record->value;
        matcher->exit_flags = record->kind == FDR_NOTE_CLIPPED ? CALL_CLIPPED_END : CALL_ABANDONED;
        break;
    case FDR_NOTE_LOST:
    case FDR_NOTE_RUNNER:
        end_untimed_run(reader, record->ticks);
        match_note(matcher,
                   (struct note){.kind = record->kind == FDR_NOTE_LOST ? NOTE_LOST : NOTE_RUNNER,
                                 .value = record->value},
                   record->ticks);
        break;
    case FDR_NOTE_ESTIMATES:
        reader->estimates = reader->run.weights ? 0 : (uint32_t)record->value;
        break;
    default:
        for (enum note_kind kind = NOTE_FAULTS; kind <= NOTE_PREEMPTED; kind++)
            if (record->kind == format_note_of(kind))
                take_delay(reader, kind, record, before);
    }
    reader->timing = timing_after(record);
}

static void take_record(struct reader *reader, const struct fdr_record *record, uint64_t before)
{
    if (record->type == FDR_FUNCTION) {
        take_function(reader, record);
    } else if (record->type == FDR_TSC_WRAP) {
        take_wrap(reader, record, before);
    } else if (record->type == FDR_CALL_ARGUMENT) {
        end_untimed_run(reader, record->ticks);
        match_note(&reader->matcher, (struct note){.kind = NOTE_ARGUMENT, .value = record->value},
                   0);
    } else if (record->type == FDR_CUSTOM_EVENT &&
               (record->kind == FDR_PAYLOAD_ARGUMENTS || record->kind == FDR_PAYLOAD_RESULTS)) {
        keep_payload(&reader->matcher, record);
        untimed_take_payload(&reader->run);
    } else if (record->type == FDR_CUSTOM_EVENT || record->type == FDR_TYPED_EVENT) {
        end_untimed_run(reader, record->ticks);
        match_event(&reader->matcher, record);
    }
}

/* Returns how many of the run's bytes are records. */
static size_t match_run(struct reader *reader, const struct fdr_run *run, const uint8_t *bytes)
{
    struct fdr_record record = {.ticks = run->ticks};
    const uint8_t *at = bytes, *end = bytes + run->size;
    for (;;) {
        if (!reader->run.weights && !expects_noted_records(reader))
            at = match_plain(&reader->matcher, at, end, &record.ticks);
        else if (reader->timing == TIMING_UNSAID && !expects_noted_records(reader))
            at = untimed_take_plain(&reader->run, at, end, &record.ticks);
        uint64_t before = record.ticks;
        size_t size =
            fdr_decode(reader->matcher.log->file.dialect, at, (size_t)(end - at), &record);
        if (!size || size > (size_t)(end - at))
            break;
        /* A slice may start inside a run of untimed records. */
        if (at == bytes && run == reader->matcher.slice->runs && record.type == FDR_NEW_CPU)
            reader->run.ticks = record.ticks;
        take_record(reader, &record, before);
        at += size;
    }
    if (run + 1 == reader->matcher.slice->runs + reader->matcher.slice->run_count)
        end_untimed_run(reader, record.ticks);
    return (size_t)(at - bytes);
}

static void make_room(struct match *match, const struct slice *slice)
{
    size_t most = match->bytes.size / sizeof(struct fdr_function) + 1 + orphans_before(slice);
    if (most <= match->capacity)
        return;
    struct batch *batch = &match->batch;
    match->capacity = most;
    batch->calls = array_resize(batch->calls, most, sizeof *batch->calls);
    batch->extra_numbers = array_resize(batch->extra_numbers, most, sizeof *batch->extra_numbers);
    match->stack = array_resize(match->stack, most, sizeof *match->stack);
    match->holders = array_resize(match->holders, most, sizeof *match->holders);
    match->untimed = array_resize(match->untimed, most, sizeof *match->untimed);
    match->payloads = array_resize(match->payloads, most / 2 + 1, sizeof *match->payloads);
}

static void start_slice(struct reader *reader, struct match *match, const struct slice *slice,
                        uint64_t step)
{
    const struct log *log = slice->thread->log;
    match->bytes.size = 0;
    for (const struct fdr_run *run = slice->runs; run < slice->runs + slice->run_count; run++) {
        char *to = text_room(&match->bytes, run->size);
        if (fdr_read_at(log->file.fd, to, run->size, run->offset) != run->size)
            refuse_changed(log);
        match->bytes.size += run->size;
    }
    make_room(match, slice);
    match->outside = (struct call){0};
    match->stack[0] = (struct frame){.call = &match->outside};
    match->batch.note_count = 0;
    struct cursor cursor = {
        .top = match->stack, .next = match->batch.calls, .step = step, .window = log->window};
    /* Other logs do not tell a jump that went unseen from any other. */
    if (log->file.dialect.is_luge && log->file.header.luge_version > 1 && !log->ends_at_jumps)
        cursor.tail_flags = CALL_LOWER_BOUND;
    *reader =
        (struct reader){.matcher = {.cursor = cursor, .match = match, .slice = slice, .log = log},
                        .run = {&reader->matcher, slice->thread->weights, match->untimed,
                                .ticks = slice->runs->ticks}};
}

/* Shortens each damaged run, and returns whether there was none. */
static bool survey_runs(struct reader *reader)
{
    const struct matcher *matcher = &reader->matcher;
    struct match *match = matcher->match;
    const uint8_t *bytes = (const uint8_t *)match->bytes.start;
    size_t faults_before = match->fault_count;
    for (uint32_t i = 0; i < matcher->slice->run_count; i++) {
        struct fdr_run *run = &matcher->slice->runs[i];
        size_t size = run->size,
               good = fdr_run_is_intact(run, bytes) ? match_run(reader, run, bytes) : 0;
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
    struct reader reader;
    struct matcher *matcher = &reader.matcher;
    match->fault_count = 0;
    do {
        match->edge_count = match->share_count = 0;
        start_slice(&reader, match, slice, step);
        matcher->surveying = true;
    } while (!survey_runs(&reader));
    struct remainder remainder = flush_stack(matcher);
    slice->closed = remainder.closed;
    slice->outer_flags = remainder.flags;
    match->batch.call_count = (size_t)(matcher->cursor.next - match->batch.calls);
    slice->call_count = (uint32_t)match->batch.call_count;
    slice->step_count = matcher->cursor.steps;
    slice->ends_measured = matcher->measured_steps == matcher->cursor.steps + 1;
    slice->span = (struct span){first_time(match), matcher->cursor.now};
}

void match_in_full(struct match *match, const struct slice *slice, uint64_t step)
{
    const struct log_thread *thread = slice->thread;
    struct reader reader;
    struct matcher *matcher = &reader.matcher;
    start_slice(&reader, match, slice, step);
    matcher->stitched = slice->edges;
    matcher->cursor.now = slice->floor;
    matcher->cursor.depth = slice->depth;
    for (size_t i = orphans_before(slice); i--;)
        *matcher->cursor.next++ = call_of_edge(thread, thread->orphans[i]);
    const uint8_t *bytes = (const uint8_t *)match->bytes.start;
    for (const struct fdr_run *run = slice->runs; run < slice->runs + slice->run_count; run++) {
        if (match_run(&reader, run, bytes) < run->size)
            refuse_changed(thread->log);
        bytes += run->size;
    }
    flush_stack(matcher);
    if (holds_last_wait(slice)) {
        matcher->cursor.now = thread->last_wait.start;
        append_note(matcher, note_of_last_wait(thread));
    }
    match->batch.call_count = (size_t)(matcher->cursor.next - match->batch.calls);
}

void match_free(struct match *match)
{
    free(match->batch.calls);
    free(match->batch.notes);
    text_free(&match->batch.output);
    free(match->batch.extras);
    free(match->batch.extra_numbers);
    free(match->edges);
    free(match->shares);
    free(match->holders);
    free(match->untimed);
    free(match->payloads);
    free(match->faults);
    text_free(&match->bytes);
    free(match->stack);
}
