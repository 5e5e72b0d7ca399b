#include "fdr/pool/log/tail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct kept_piece {
    struct kept_piece *newer;
    struct pool_piece piece;
    _Alignas(struct pool_segment) uint8_t bytes[];
};

/* An entry or an exit, with its time, as it goes into the log. */
struct FDR_PACKED half {
    struct fdr_tsc_wrap time;
    struct fdr_function function;
};

/* What is left of one track's dropped pieces: exits of earlier calls, and then entries. */
struct halves {
    struct half *items;
    uint32_t count, exits, capacity;
    uint32_t abandoned; /* Exits that a note has announced. */
    _Alignas(struct pool_segment) uint8_t segment[sizeof(struct pool_segment)];
};

static uint64_t size_in_log(const struct halves *halves)
{
    return halves->count ? PIECE_OVERHEAD + halves->count * sizeof(struct half) : 0;
}

static void add_half(struct halves *halves, const struct fdr_record *record, enum fdr_note note)
{
    if (halves->count == halves->capacity) {
        uint32_t capacity = 2 * halves->capacity + 4;
        struct half *items = reallocarray(halves->items, capacity, sizeof *items);
        if (!items)
            return;
        halves->items = items;
        halves->capacity = capacity;
    }
    /* An entry's argument is a record of its own, and is dropped. */
    enum fdr_function_kind kind = record_enters(record) ? FDR_ENTER : record->kind;
    halves->items[halves->count++] = (struct half){
        fdr_note(record->ticks, note, note != FDR_NOTE_NONE), fdr_function(record->id, kind, 0)};
}

static void follow(struct tail *tail, struct halves *halves, struct pool_piece rest)
{
    for (struct fdr_record record; piece_take(&rest, &record);) {
        if (record.type == FDR_TSC_WRAP && record.kind == FDR_NOTE_ABANDONED)
            halves->abandoned = (uint32_t)record.value;
        if (record_enters(&record))
            add_half(halves, &record, FDR_NOTE_NONE);
        if (!record_exits(&record))
            continue;
        if (halves->count > halves->exits) {
            halves->count--;
            tail->dropped_calls++;
        } else {
            add_half(halves, &record, halves->abandoned ? FDR_NOTE_ABANDONED : FDR_NOTE_NONE);
            halves->exits = halves->count;
        }
        halves->abandoned -= halves->abandoned != 0;
    }
}

static void free_halves(struct tail *tail, struct halves **place)
{
    tail->size -= size_in_log(*place);
    free((*place)->items);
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
    if (!halves->count)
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
                               .records = (const uint8_t *)halves->items,
                               .ticks = halves->items->time.ticks,
                               .size = halves->count * (uint32_t)sizeof(struct half),
                               .calls = halves->count - halves->exits,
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
