#include "tools/trace/calls/notes.h"

void match_note(struct matcher *matcher, struct note note, uint64_t ticks)
{
    const struct batch *batch = &matcher->match->batch;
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
    append_note(matcher, note);
}

void match_event(struct matcher *matcher, const struct fdr_record *record)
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
    match_note(matcher, note, record->event_ticks);
}

void keep_payload(struct matcher *matcher, const struct fdr_record *record)
{
    matcher->match->payloads[matcher->payload_count++] = (struct payload){
        .data = {(const char *)record->payload, record->payload_size}, .kind = record->kind};
}

void join_next_payload(struct matcher *matcher)
{
    struct payload *payload = &matcher->match->payloads[matcher->joined_payloads++];
    add_payloads(innermost_extra(matcher), payload, payload);
}

static void charge(struct matcher *matcher, const struct note *note)
{
    struct waits waits = waits_of_note(note, matcher->cursor.window);
    struct call_extra *extra = innermost_extra(matcher);
    waits_add(&extra->self, &waits);
    waits_add(&extra->total, &waits);
}

void match_delay(struct matcher *matcher, struct delay delay, uint64_t ticks, bool is_estimated)
{
    struct cursor *cursor = &matcher->cursor;
    struct batch *batch = &matcher->match->batch;
    bool has_length = delay.kind >= NOTE_STALL;
    if (has_length ? delay.ticks : delay.count) {
        match_note(
            matcher,
            (struct note){.kind = delay.kind, .value = delay.count, .is_estimated = is_estimated},
            ticks);
        struct note *note = &batch->notes[batch->note_count - 1];
        /* A step early, so that it does not move the record that ends it. */
        if (has_length)
            advance(cursor, time_of(matcher->log->scale, ticks + delay.ticks) - cursor->step);
        note->length = cursor->now - note->time;
        if (has_length && is_estimated && !wait_is_assumed(note))
            cursor->top->call->flags |= CALL_HOLDS_STALL;
        if (delay.kind != NOTE_STALL)
            charge(matcher, note);
    }
    matcher->measured_steps = cursor->steps + 1;
}
