/* Whose history a ring keeps when a thread needs a chunk. Context: as for pool_chunks.h. */
#ifndef FDR_POOL_EVICTION_H
#define FDR_POOL_EVICTION_H

#include "fdr/pool/chunks.h"

/* A thread that ends within this many chunks leaves the last for a new thread to go on in. */
enum { SHORT_LIFE_CHUNKS = 2 };

/* Asks eviction to spare the thread's records from `ticks` on; 0 lifts that. */
void pool_hold(struct pool *pool, uint32_t serial, uint64_t ticks);

/* Asks it to spare the live chunks and the newest quarter of the ring; or lifts that. */
void pool_hold_newest(struct pool *pool, bool hold);

/* Gives up the thread's share of the ring. pool_seal() does this for one that ends in a chunk. */
void pool_end_thread(struct pool *pool, uint32_t serial);

/* The slot that this thread has, or with `claims` takes now; NULL if it has none. */
struct pool_owner *eviction_find_owner(const struct pool *pool, uint32_t serial, bool claims);

/* Whether eviction must pass over the chunk. Some are spared as a favour, which this counts, and
 * which each eviction repays. */
bool eviction_spares(struct pool *pool, const struct pool_chunk *chunk, uint32_t state,
                     const struct pool_claimant *claimant);
void eviction_repay_favour(struct pool *pool);

/* Whether it was live when pool_hold_newest() was called, or among the last sealed before. */
bool eviction_is_held(const struct pool *pool, const struct pool_chunk *chunk);

#endif
