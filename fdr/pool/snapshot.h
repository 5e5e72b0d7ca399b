/* Takes what a pool holds while threads go on recording. It never makes them wait.
 * Async-signal-safe. */
#ifndef FDR_POOL_SNAPSHOT_H
#define FDR_POOL_SNAPSHOT_H

#include "fdr/base/scratch.h"
#include "fdr/pool/walk.h"

/* What a pool held at one time, sorted by track and then by age. */
struct pool_snapshot {
    struct pool_piece *pieces;
    size_t count;
    uint64_t taken_at; /* Ticks. What is newer may stand behind a gap. */
    uint64_t overwritten_calls;
    uint64_t overwritten_until;
    struct scratch list, copies;
    size_t copied;
    uint64_t ticket; /* In the eviction section, while it keeps chunks from being reused. */
};

/* Takes what may be newer than `since`. `is_still` says that no chunk will be reused. Otherwise a
 * member of the pool pins most chunks, and copies the rest; anyone else copies all, and threads
 * that flood the ring may be quicker than that. Returns 0 or -ENOMEM. */
int pool_snapshot(const struct pool *pool, uint64_t since, bool is_still,
                  struct pool_snapshot *snapshot);

/* Moves a piece that its thread may be writing to `copy`, which has room for a chunk. Returns how
 * many bytes that took. */
size_t piece_move(struct pool_piece *piece, uint8_t *copy);

/* Returns false if its pins had been lifted, so that its pieces may have changed. */
bool pool_snapshot_free(const struct pool *pool, struct pool_snapshot *snapshot);

#endif
