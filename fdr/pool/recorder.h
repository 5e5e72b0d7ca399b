/* What a pool's users know of its recorder. Async-signal-safe. */
#ifndef FDR_POOL_RECORDER_H
#define FDR_POOL_RECORDER_H

#include "fdr/base/futex.h"
#include "fdr/pool/pool.h"

static inline bool pool_has_recorder(const struct pool *pool)
{
    return atomic_load(&pool->header->recorder.tid);
}

static inline bool pool_recorder_died(const struct pool *pool)
{
    return atomic_load(&pool->header->recorder.tid) & FUTEX_OWNER_DIED;
}

static inline bool pool_has_ended(const struct pool *pool)
{
    return atomic_load(&pool->header->recorder.closed) || pool_recorder_died(pool);
}

void pool_wake_recorder(struct pool *pool);

/* Sleeps a little while the futex holds `seen`. False if the recorder has died, or has not moved
 * for seconds; then nobody waits for it until it does. `patience` starts as all zeros. */
struct patience {
    uint32_t round, slices;
};
bool pool_wait_for_recorder(struct pool *pool, _Atomic uint32_t *futex, uint32_t seen,
                            struct patience *patience);

#endif
