/* Whose history a ring keeps when a track needs a chunk. Context: as for chunks.h. */
#ifndef FDR_POOL_EVICTION_H
#define FDR_POOL_EVICTION_H

#include "fdr/pool/pool.h"

/* A track with fewer chunks than this is short: another may go on in its last one. */
enum { SHORT_TRACK_CHUNKS = 2 };

/* A track that asks for a chunk. */
struct pool_claim {
    uint32_t serial;
    uint32_t number; /* How many chunks it has had. */
    uint32_t least_room;
    bool may_share; /* It is new or was idle, so the rest of another's chunk will do. */
};

/* Whether so many chunks are held that idle tracks should give theirs up. */
bool pool_is_crowded(const struct pool *pool);

/* Asks eviction to spare the track's records from `ticks` on; 0 lifts that. `has_new_call` says
 * that a watched call has begun in the track's newest chunk, and is still open. */
void pool_watch(struct pool *pool, uint32_t serial, uint64_t ticks, bool has_new_call);

/* Asks it to spare the held chunks and the newest quarter of the ring; or lifts that. */
void pool_hold_newest(struct pool *pool, enum hold_reason reason, bool hold);

/* Gives up the track's share of the ring. */
void pool_end_share(struct pool *pool, uint32_t serial);

/* The share that this track has, or with `takes` gets now; NULL if it has none. */
struct pool_share *eviction_find_share(const struct pool *pool, uint32_t serial, bool takes);

/* The share may have gone to another track since. */
static inline struct pool_share *eviction_share_of(const struct pool *pool,
                                                   const struct pool_chunk *chunk)
{
    return &pool->header->eviction.shares[chunk->share % POOL_SHARES];
}

/* What a share's `newest` is while this is its track's last chunk. */
static inline uint64_t chunk_as_newest(const struct pool_chunk *chunk)
{
    return (uint64_t)chunk->track << 32 | chunk->number;
}

/* Whether eviction must pass over the chunk. Sparing some adds to a debt, and each eviction pays
 * off a little; that bounds their part of the ring. */
bool eviction_spares(struct pool *pool, const struct pool_chunk *chunk,
                     const struct pool_claim *claim);
void eviction_pay_debts(struct pool *pool);

/* Whether it was held when pool_hold_newest() was called, or among the last sealed before. */
bool eviction_is_on_hold(const struct pool *pool, const struct pool_chunk *chunk);

/* Whether an interrupted event may still write to it, or a snapshot reads from it. */
bool eviction_is_pinned(const struct pool *pool, const struct pool_chunk *chunk, uint32_t holder);

#endif
