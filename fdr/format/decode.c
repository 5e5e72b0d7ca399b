#include "fdr/format/decode.h"

#include <string.h>

enum { SUSPECT_BYTES = 64 };

/* Custom events before version 5. */
struct FDR_PACKED old_event {
    uint8_t type;
    int32_t size;
    uint64_t ticks;
};

static size_t decode_event(struct fdr_dialect dialect, const uint8_t *bytes, size_t size,
                           struct fdr_record *record)
{
    const struct fdr_event *event = (const void *)bytes;
    if (event->size <= 0 || event->size > FDR_PAYLOAD_MAX)
        return 0;
    size_t whole = sizeof *event + (size_t)event->size;
    if (whole > size)
        return whole;
    if (dialect.version < 5 && event->type == FDR_CUSTOM_EVENT)
        record->event_ticks = ((const struct old_event *)bytes)->ticks;
    else
        record->event_ticks = record->ticks += (uint64_t)event->delta;
    record->type = event->type;
    record->value = event->type == FDR_TYPED_EVENT ? event->event_type : 0;
    record->kind = dialect.is_luge && event->type == FDR_CUSTOM_EVENT ? event->payload : 0;
    record->payload = bytes + sizeof *event;
    record->payload_size = dialect.is_luge && !event->given_size ? 0 : (uint32_t)event->size;
    record->cut_from =
        dialect.is_luge && event->given_size > record->payload_size ? event->given_size : 0;
    return whole;
}

static size_t decode_note(struct fdr_dialect dialect, const uint8_t *bytes, size_t size,
                          struct fdr_record *record)
{
    const struct fdr_tsc_wrap *wrap = (const void *)bytes;
    uint8_t note = dialect.is_luge ? wrap->note : FDR_NOTE_NONE;
    bool is_end = note == FDR_NOTE_RETURN || note == FDR_NOTE_UNSEEN;
    size_t whole = note == FDR_NOTE_JUMP ? FDR_JUMP_SIZE : sizeof *wrap;
    if (whole > size)
        return whole;
    if (is_end && (!wrap->count || wrap->count >> FDR_ID_BITS))
        return 0;
    if (note == FDR_NOTE_JUMP) {
        struct fdr_record exit = {0};
        const struct fdr_function *next = (const void *)(wrap + 1);
        if (!fdr_decode_function(*next, &exit) || exit.kind != FDR_TAIL_EXIT || next->delta)
            return 0;
        record->id = exit.id;
    }
    record->ticks = wrap->ticks;
    record->type = is_end ? FDR_FUNCTION : FDR_TSC_WRAP;
    record->kind = !is_end ? note : note == FDR_NOTE_UNSEEN ? FDR_TAIL_EXIT : FDR_EXIT;
    record->has_jumped = is_end;
    record->is_untimed = (is_end || note == FDR_NOTE_JUMP) && wrap->is_untimed;
    record->id = is_end ? wrap->count : record->id;
    record->value = wrap->count;
    return whole;
}

size_t fdr_decode(struct fdr_dialect dialect, const uint8_t *bytes, size_t size,
                  struct fdr_record *record)
{
    size_t needed = size && bytes[0] & 1 ? FDR_METADATA_SIZE : sizeof(struct fdr_function);
    if (size < needed)
        return needed;
    if (needed == sizeof(struct fdr_function))
        return fdr_decode_function(*(const struct fdr_function *)bytes, record) ? needed : 0;
    const struct fdr_new_cpu *new_cpu = (const void *)bytes;
    switch (bytes[0]) {
    case FDR_NEW_CPU:
        record->cpu = new_cpu->cpu;
        record->ticks = new_cpu->ticks;
        break;
    case FDR_TSC_WRAP:
        return decode_note(dialect, bytes, size, record);
    case FDR_CALL_ARGUMENT:
        record->value = ((const struct fdr_number *)bytes)->value;
        break;
    case FDR_CUSTOM_EVENT:
    case FDR_TYPED_EVENT:
        return decode_event(dialect, bytes, size, record);
    default:
        return 0;
    }
    record->type = bytes[0];
    return needed;
}

size_t fdr_sound_size(struct fdr_dialect dialect, const uint8_t *bytes, size_t failed_at)
{
    size_t at = 0;
    for (struct fdr_record record = {0}; at < failed_at;) {
        size_t size = fdr_decode(dialect, bytes + at, failed_at - at, &record);
        if (!size || at + size + SUSPECT_BYTES > failed_at)
            break;
        at += size;
    }
    return at;
}
