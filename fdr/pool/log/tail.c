#include "fdr/pool/log/tail.h"

#include "fdr/pool/log/pieces.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct kept_piece {
    struct kept_piece *newer;
    struct pool_piece piece;
    _Alignas(struct pool_segment) uint8_t bytes[];
};

/* What is left of one track's dropped pieces: exits of earlier calls, and then entries. */
struct halves {
    uint8_t *bytes;
    uint32_t size, capacity;
    uint32_t entries;
    uint32_t abandoned; /* Exits that a note has announced. */
    _Alignas(struct pool_segment) uint8_t segment[sizeof(struct pool_segment)];
};

static uint64_t size_in_log(const struct halves *halves)
{
    return halves->size ? PIECE_OVERHEAD + halves->size : 0;
}

static bool add_bytes(struct halves *halves, const void *bytes, uint32_t size)
{
    if (halves->size + size > halves->capacity) {
        uint32_t capacity = 2 * halves->capacity + 4 * size;
        uint8_t *larger = realloc(halves->bytes, capacity);
        if (!larger)
            return false;
        halves->bytes = larger;
        halves->capacity = capacity;
    }
    memcpy(halves->bytes + halves->size, bytes, size);
    halves->size += size;
    return true;
}

static bool add_half(struct halves *halves, const struct fdr_record *record,
                     enum fdr_function_kind kind, enum fdr_note note)
{
    struct timed_record half = {fdr_note(record->ticks, note, note != FDR_NOTE_NONE),
                                fdr_function(record->id, kind, 0)};
    if (!record_exits(record) || !record->has_jumped)
        return add_bytes(halves, &half, sizeof half);
    struct fdr_tsc_wrap notes[] = {half.time,
                                   fdr_note(record->ticks, fdr_note_of_end(kind), record->id)};
    return add_bytes(halves, notes, sizeof notes);
}

static void remove_last_call(struct halves *halves)
{
    halves->entries--;
    do
        halves->size -= sizeof(struct timed_record);
    while (((const struct timed_record *)(halves->bytes + halves->size))->time.note ==
           FDR_NOTE_JUMP);
}

static void follow(struct tail *tail, struct halves *halves, struct pool_piece rest)
{
    for (struct fdr_record record; piece_take(&rest, &record);) {
        if (record.type == FDR_TSC_WRAP && record.kind == FDR_NOTE_ABANDONED)
            halves->abandoned = (uint32_t)record.value;
        /* An entry's argument is a record of its own, and is dropped. */
        if (record_enters(&record))
            halves->entries += add_half(halves, &record, FDR_ENTER, FDR_NOTE_NONE);
        if (record_jumps(&record))
            add_half(halves, &record, FDR_TAIL_EXIT, FDR_NOTE_JUMP);
        if (!record_exits(&record))
            continue;
        if (halves->entries) {
            remove_last_call(halves);
            tail->dropped_calls++;
        } else {
            add_half(halves, &record, record.kind,
                     halves->abandoned ? FDR_NOTE_ABANDONED : FDR_NOTE_NONE);
        }
        halves->abandoned -= halves->abandoned != 0;
    }
}

static void free_halves(struct tail *tail, struct halves **place)
{
    tail->size -= size_in_log(*place);
    free((*place)->bytes);
    free(*place);
    *place = NULL;
}

static void drop(struct tail *tail, const struct pool_piece *piece)
{
    uint64_t end = piece->serial + 1ULL;
    struct halves **place = scratch_reserve(&tail->by_serial, end * sizeof(struct halves *))
                                ? (struct halves **)tail->by_serial.bytes + piece->serial
                                : NULL;
    if (!place || (!*place && !(*place = calloc(1, sizeof **place)))) {
        tail->dropped_calls += piece->calls;
        return;
    }
    tail->serial_end = MAX(tail->serial_end, end);
    struct halves *halves = *place;
    tail->size -= size_in_log(halves);
    follow(tail, halves, *piece);
    memcpy(halves->segment, piece->segment, sizeof halves->segment);
    tail->size += size_in_log(halves);
    if (!halves->size)
        free_halves(tail, place);
}

static struct kept_piece *take_oldest(struct tail *tail)
{
    struct kept_piece *oldest = tail->oldest;
    if (!(tail->oldest = oldest->newer))
        tail->newest = NULL;
    tail->size -= oldest->piece.size + PIECE_OVERHEAD;
    return oldest;
}

void tail_add(struct tail *tail, const struct pool_piece *piece)
{
    size_t head = (size_t)(piece->records - (const uint8_t *)piece->segment);
    struct kept_piece *kept = malloc(sizeof *kept + head + piece->size);
    uint64_t size = piece->size + PIECE_OVERHEAD;
    while (tail->oldest && (!kept || tail->size + size > tail->room)) {
        struct kept_piece *oldest = take_oldest(tail);
        drop(tail, &oldest->piece);
        free(oldest);
    }
    if (!kept || tail->size + size > tail->room) {
        drop(tail, piece);
        free(kept);
        return;
    }
    *kept = (struct kept_piece){NULL, *piece};
    kept->piece.segment = memcpy(kept->bytes, piece->segment, head + piece->size);
    kept->piece.records = kept->bytes + head;
    *(tail->newest ? &tail->newest->newer : &tail->oldest) = kept;
    tail->newest = kept;
    tail->size += size;
}

static struct pool_piece piece_of(const struct halves *halves, uint32_t serial)
{
    return (struct pool_piece){.segment = (const void *)halves->segment,
                               .records = halves->bytes,
                               .ticks = ((const struct timed_record *)halves->bytes)->time.ticks,
                               .size = halves->size,
                               .calls = halves->entries,
                               .serial = serial};
}

void tail_flush(struct tail *tail, void (*take)(void *context, const struct pool_piece *piece),
                void *context)
{
    struct halves **places = tail->by_serial.bytes;
    for (uint64_t serial = 0; serial < tail->serial_end; serial++) {
        if (!places[serial])
            continue;
        struct pool_piece piece = piece_of(places[serial], (uint32_t)serial);
        if (take)
            take(context, &piece);
        else
            tail->dropped_calls += piece.calls;
        free_halves(tail, &places[serial]);
    }
    while (tail->oldest) {
        struct kept_piece *oldest = take_oldest(tail);
        if (take)
            take(context, &oldest->piece);
        else
            tail->dropped_calls += oldest->piece.calls;
        free(oldest);
    }
    scratch_free(&tail->by_serial);
    tail->serial_end = 0;
}
