/* Reads segments and records out of a pool, which threads may be writing, and whose bytes a dying
 * program may have damaged. Async-signal-safe. */
#ifndef FDR_POOL_READ_H
#define FDR_POOL_READ_H

#include "fdr/pool/pool.h"

/* A segment's records as of one moment. */
struct pool_piece {
    const struct pool_segment *segment;
    const uint8_t *records;
    uint64_t ticks; /* What the first record's time counts from. */
    uint32_t size;
    uint32_t calls;
    uint32_t listed;
    bool finished; /* Its thread has gone on to another segment, or ended. */
    bool is_last;  /* In a snapshot: its thread is known to have begun no later chunk. */
};

/* The slot may have gone to another thread since. */
static inline struct pool_owner *pool_owner_of(const struct pool *pool,
                                               const struct pool_chunk *chunk)
{
    return &pool->header->owners[chunk->owner_slot % POOL_OWNER_SLOTS];
}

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

struct pool_walk pool_walk_start(const struct pool *pool, const struct pool_chunk *chunk);
bool pool_walk_next(struct pool_walk *walk, struct pool_piece *piece);

/* How many calls have been recorded so far, kept or not. */
uint64_t pool_count_calls(const struct pool *pool);

/* How many chunks have been sealed since then, by others than this thread. */
uint32_t pool_count_sealed(const struct pool *pool, uint64_t since, uint32_t serial);

enum record_effect { RECORD_OTHER, RECORD_ENTERS, RECORD_EXITS };

struct record_step {
    uint32_t size; /* 0 if no whole record starts here. */
    enum record_effect effect;
    uint32_t id;
    uint64_t ticks;
};

/* Decodes the record at `at`, which follows one at time `ticks`. */
struct record_step record_step(const uint8_t *at, size_t available, uint64_t ticks);

/* Zeroed memory that is not the heap's, and that grows. */
struct scratch {
    void *bytes;
    size_t capacity;
};

bool scratch_reserve(struct scratch *scratch, size_t size);
void scratch_free(struct scratch *scratch);

/* What a pool held at one time, sorted by thread and then by age. */
struct pool_snapshot {
    struct pool_piece *pieces;
    size_t count;
    uint64_t overwritten_calls, overwritten_before;
    uint64_t overwritten_until;
    struct scratch list, copies, pinned;
    size_t pinned_count;
};

/* How a snapshot keeps threads from changing what it has taken. It never makes them wait. */
enum snapshot_way {
    SNAPSHOT_COPY,
    SNAPSHOT_PIN, /* Quicker. For one snapshot at a time, in a pool that dies with this process. */
    SNAPSHOT_STILL, /* No chunk will be reused. */
};

/* Takes what may be newer than `since`. Pinning leaves threads at least `demand` chunks. Returns 0
 * or -ENOMEM. */
int pool_snapshot(const struct pool *pool, uint64_t since, enum snapshot_way way, uint32_t demand,
                  struct pool_snapshot *snapshot);
void pool_snapshot_free(struct pool_snapshot *snapshot);

#endif
