/* Reads segments and records out of a pool, which threads may be writing, and whose bytes may be
 * anything. Async-signal-safe. */
#ifndef FDR_POOL_WALK_H
#define FDR_POOL_WALK_H

#include "fdr/format/decode.h"
#include "fdr/pool/pool.h"

/* A segment's records as of one moment. */
struct pool_piece {
    const struct pool_segment *segment;
    const uint8_t *records;
    uint64_t ticks; /* What the first record's time counts from. */
    uint32_t size;
    uint32_t calls;
    uint32_t depth, listed;
    uint32_t serial, sequence;
    bool finished; /* Its track has gone on to another segment, or ended. */
    bool is_last;  /* In a snapshot: its track is known to have begun no later chunk. */
};

static inline uint64_t pool_segment_progress(const struct pool_segment *segment)
{
    /* In this order: `final` is set before any stale store to `progress`. */
    uint64_t progress = atomic_load_explicit(&segment->progress, memory_order_acquire);
    uint64_t final = atomic_load_explicit(&segment->final, memory_order_acquire);
    return final ? final : progress;
}

struct pool_walk {
    const uint8_t *at;
    const uint8_t *end;
};

/* Gives no piece if the chunk is not filled. */
struct pool_walk pool_walk_start(const struct pool *pool, const struct pool_chunk *chunk);
bool pool_walk_next(struct pool_walk *walk, struct pool_piece *piece);

/* The chunk's last segment or NULL, and the calls in all of them. */
struct chunk_end {
    struct pool_segment *segment;
    union chunk_tail tail;
    uint32_t calls;
};
struct chunk_end pool_chunk_end(const struct pool *pool, const struct pool_chunk *chunk);

struct call_counts {
    uint64_t kept, overwritten;
};
struct call_counts pool_count_calls(const struct pool *pool);

/* Decodes the piece's first record and removes it from the piece. False if there is none. */
bool piece_take(struct pool_piece *piece, struct fdr_record *record);

static inline bool record_enters(const struct fdr_record *record)
{
    return record->type == FDR_FUNCTION && !fdr_is_exit(record->kind);
}

static inline bool record_exits(const struct fdr_record *record)
{
    return record->type == FDR_FUNCTION && fdr_is_exit(record->kind);
}

static inline bool record_jumps(const struct fdr_record *record)
{
    return record->type == FDR_TSC_WRAP && record->kind == FDR_NOTE_JUMP;
}

#endif
