/* The one clock of a recording, and its ties to the kernel's clocks. Async-signal-safe. */
#ifndef FDR_POOL_CLOCK_H
#define FDR_POOL_CLOCK_H

#include "fdr/pool/pool.h"

/* The first process to record starts the clock; the rest get the same. */
struct fdr_clock pool_start_clock(struct pool *pool);
void pool_set_clock(struct pool *pool, struct fdr_clock clock);

/* Its rate is 0 until then. */
struct fdr_clock pool_clock(const struct pool *pool);

/* The same, and makes this process's ticks_now() read that clock. */
struct fdr_clock pool_follow_clock(const struct pool *pool);

/* Compares the counter with the kernel's clock, and makes up for it if it has stepped back. Leaves
 * an anchor in the pool every few seconds. Call it at least when the next says so. */
void pool_check_clock(struct pool *pool);

/* Whether a second has passed since the last check, or the counter is behind it. */
bool pool_clock_needs_check(uint64_t now);

/* A lock of pool_check_clock()'s may have been taken. */
void pool_clock_after_fork(void);

/* Reads one of the newest POOL_ANCHORS anchors, by its number. False if it is being written. */
bool pool_anchor(const struct pool *pool, uint32_t number, struct fdr_clock_block *anchor);

#endif
