/* The one decoder of records, for FDR versions 1 to 5.
 *
 * A record of an unknown type or kind is damage, since nothing says how long it is. So is a
 * function record with the id 0, which no compiler gives and zeroed bytes have. A note or a payload
 * of an unknown kind is a sound record: its kind is handed on, and it counts as a plain clock
 * setting or as the program's own bytes.
 *
 * In Luge's dialect a jump's note and its tail exit are one record, a note with the function's id.
 * The note that ends such a call is a function record. */
#ifndef FDR_FORMAT_DECODE_H
#define FDR_FORMAT_DECODE_H

#include "fdr/format/blocks.h"

/* What it takes to decode a log's records. */
struct fdr_dialect {
    uint16_t version;
    bool is_luge;
};

enum { FDR_FUNCTION = 0 }; /* As a record's type. */
enum { FDR_PAYLOAD_MAX = 64 << 20 };

struct fdr_record {
    uint64_t ticks; /* These two carry over from record to record. */
    uint16_t cpu;

    uint8_t type;
    uint8_t kind;    /* An fdr_function_kind, fdr_note or fdr_payload. */
    bool has_jumped; /* An exit that only Luge sees: a note stands for it. */
    bool is_untimed; /* Only of a jump, or of such an exit. */
    uint32_t id;     /* Of the function. */
    uint64_t value;  /* An argument, a note's count or a typed event's type. */

    uint64_t event_ticks; /* Before version 5 an event's time does not move the clock. */
    const uint8_t *payload;
    uint32_t payload_size;
    uint32_t cut_from; /* The payload's size before it was cut, or 0. */
};

static inline bool fdr_is_exit(enum fdr_function_kind kind)
{
    return kind == FDR_EXIT || kind == FDR_TAIL_EXIT;
}

/* The part of fdr_decode() that loops over many records need inline. Returns false, and changes
 * nothing, for anything but a function record of a known kind. */
static inline bool fdr_decode_function(struct fdr_function bytes, struct fdr_record *record)
{
    enum { METADATA_BIT = 1, UNKNOWN_KIND_BIT = 8 };
    if (bytes.id_and_kind & (METADATA_BIT | UNKNOWN_KIND_BIT) || !fdr_function_id(bytes))
        return false;
    record->type = FDR_FUNCTION;
    record->kind = fdr_function_kind(bytes);
    record->has_jumped = false;
    record->id = fdr_function_id(bytes);
    record->ticks += bytes.delta;
    return true;
}

/* Returns the record's size, or 0 if the bytes are no record that can stand inside a buffer. A size
 * above `size` is how much it needs to go on; `record` is then unchanged. */
size_t fdr_decode(struct fdr_dialect dialect, const uint8_t *bytes, size_t size,
                  struct fdr_record *record);

/* Damage may pass for a few records before it shows. This is how much of a run that fails to decode
 * at `failed_at` can be trusted. */
size_t fdr_sound_size(struct fdr_dialect dialect, const uint8_t *bytes, size_t failed_at);

#endif
