#include "fdr/pool/eviction.h"

#include "fdr/base/relaxed.h"
#include "fdr/pool/members.h"

#include <sys/param.h>

enum { SHARE_PROBES = 64, FEW_TRACKS = 8 };

/* Parts of the ring, as divisors: for held chunks, for the last calls of tracks that have ended or
 * are idle, and for calls that a trigger watches. The first two leave a busy track over 3/4. */
enum { HELD_PART = 8, LAST_CALLS_PART = 12, WATCHED_PART = 2 };

/* A watched call's first chunk has its arguments, and those just before have the usual calls. */
enum { FIRST_CHUNKS = 8, FIRST_CHUNKS_PART = 32 };

bool pool_is_crowded(const struct pool *pool)
{
    uint32_t count = pool->shape.chunk_count;
    uint32_t most = MIN(MAX(count / HELD_PART, MIN(count / 2, FEW_TRACKS)), POOL_SHARES);
    return PEEK(pool->header->chunks.held) >= (int32_t)most;
}

static bool is_in_use(const struct pool *pool, const struct pool_share *share, uint64_t newest)
{
    return newest >> 32 && members_have(pool, PEEK(share->image));
}

struct pool_share *eviction_find_share(const struct pool *pool, uint32_t serial, bool takes)
{
    struct pool_share *shares = pool->header->eviction.shares;
    for (uint32_t i = 0; i < SHARE_PROBES; i++)
        if (PEEK(shares[(serial + i) % POOL_SHARES].newest) >> 32 == serial)
            return &shares[(serial + i) % POOL_SHARES];
    for (uint32_t i = 0; takes && i < SHARE_PROBES; i++) {
        struct pool_share *share = &shares[(serial + i) % POOL_SHARES];
        uint64_t newest = PEEK(share->newest);
        if (!is_in_use(pool, share, newest) &&
            atomic_compare_exchange_strong(&share->newest, &newest, (uint64_t)serial << 32)) {
            share->image = pool->image;
            share->watched_since = 0;
            return share;
        }
    }
    return NULL;
}

/* The serial goes, which marks the track as ended; the number stays, to rank its chunks. */
void pool_end_share(struct pool *pool, uint32_t serial)
{
    struct pool_share *share = eviction_find_share(pool, serial, false);
    if (!share)
        return;
    uint32_t number = (uint32_t)share->newest;
    share->ended_as = pool->header->eviction.long_tracks_ended += number >= SHORT_TRACK_CHUNKS;
    share->newest = number;
}

/* How many of its newest chunks each running track keeps. A few tracks share half of the ring
 * evenly. That shrinks as they get more, to nothing in a crowd. */
static uint32_t share_size(const struct pool *pool)
{
    uint32_t tracks = (uint32_t)MAX(PEEK(pool->header->chunks.held), 1) + 1;
    uint32_t even = pool->shape.chunk_count / 2 / tracks, in_a_crowd = HELD_PART / 2;
    return tracks <= FEW_TRACKS ? MAX(even, 2) : even - MIN(even, in_a_crowd);
}

/* How many chunks an ended track keeps. This halves with each later end, so that together they
 * stay within their part, and each loses its oldest chunks first. */
static uint32_t size_after_end(const struct pool *pool, const struct pool_share *share,
                               uint32_t size)
{
    uint32_t later_ends =
        PEEK(pool->header->eviction.long_tracks_ended) - (uint32_t)PEEK(share->ended_as);
    return MAX(size / 8 >> MIN(later_ends, 31), SHORT_TRACK_CHUNKS);
}

bool eviction_is_on_hold(const struct pool *pool, const struct pool_chunk *chunk)
{
    for (size_t reason = 0; reason < HOLD_REASONS; reason++) {
        uint64_t hold = PEEK(pool->header->eviction.holds[reason]), stamp = PEEK(chunk->stamp);
        if (stamp < hold ? hold - stamp <= pool->shape.chunk_count / 4
                         : hold && (int32_t)((uint32_t)hold - PEEK(chunk->claimed_after)) > 0)
            return true;
    }
    return false;
}

bool eviction_is_pinned(const struct pool *pool, const struct pool_chunk *chunk, uint32_t holder)
{
    uint64_t snapshot = pool->header->eviction.snapshot;
    return (chunk->pins && members_have(pool, holder)) ||
           (snapshot && chunk->pinned_for == (uint32_t)snapshot);
}

/* Chunks are otherwise taken in the cursor's order, and so age in that order. A shared one may
 * have got its newest records just ahead of the cursor. */
static bool was_just_shared(const struct pool *pool, const struct pool_chunk *chunk,
                            bool claimer_is_busy)
{
    uint32_t count = pool->shape.chunk_count, steps = claimer_is_busy ? count / 2 : count - 1;
    return PEEK(chunk->has_last_calls) &&
           (uint32_t)PEEK(pool->header->eviction.cursor) - PEEK(chunk->sealed_at) < steps;
}

/* With one chunk in `part` spared, the evictions of a lap pay the debt off exactly. */
static bool borrow(const struct pool *pool, _Atomic int64_t *debt, int64_t part)
{
    if (PEEK(*debt) >= MAX(pool->shape.chunk_count / part, 1) * (part - 1))
        return false;
    *debt += part - 1;
    return true;
}

/* Whether the chunk is among the first or the newest of its track's watched call. */
static bool is_watched(const struct pool *pool, const struct pool_share *share,
                       const struct pool_chunk *chunk, uint32_t rank)
{
    uint32_t count = pool->shape.chunk_count, first = MIN(count / FIRST_CHUNKS_PART, FIRST_CHUNKS);
    uint32_t number = PEEK(chunk->number);
    return (uint16_t)(PEEK(share->watched_from) - number) < first ||
           (uint16_t)(PEEK(share->newest_watched_from) - number) < first ||
           (PEEK(chunk->sealed_ticks) >= PEEK(share->watched_since) &&
            rank < count / WATCHED_PART - first);
}

bool eviction_spares(struct pool *pool, const struct pool_chunk *chunk,
                     const struct pool_claim *claim)
{
    struct eviction_section *eviction = &pool->header->eviction;
    const struct pool_share *share = eviction_share_of(pool, chunk);
    uint64_t newest = PEEK(share->newest), watched_since = PEEK(share->watched_since);
    bool runs = newest >> 32 == PEEK(chunk->track) && is_in_use(pool, share, newest);
    uint32_t rank = (uint32_t)newest - PEEK(chunk->number), size = share_size(pool);
    bool claimer_is_busy = !claim->may_share && claim->number >= size;
    if ((runs && rank < size) || eviction_is_on_hold(pool, chunk) ||
        was_just_shared(pool, chunk, claimer_is_busy))
        return true;
    if (runs && watched_since && is_watched(pool, share, chunk, rank))
        /* Until a slow call is saved, its history goes before all else. */
        return PEEK(eviction->holds[HOLD_FOR_SLOW_CALL]) ||
               borrow(pool, &eviction->watched_debt, WATCHED_PART);
    bool is_last =
        PEEK(chunk->has_last_calls) || (!runs && rank < size_after_end(pool, share, size));
    /* Tracks that write little have to be able to replace each other's last calls. */
    return is_last && claimer_is_busy && borrow(pool, &eviction->last_calls_debt, LAST_CALLS_PART);
}

void eviction_pay_debts(struct pool *pool)
{
    struct eviction_section *eviction = &pool->header->eviction;
    if (PEEK(eviction->watched_debt) > 0)
        eviction->watched_debt--;
    if (PEEK(eviction->last_calls_debt) > 0)
        eviction->last_calls_debt--;
}

void pool_watch(struct pool *pool, uint32_t serial, uint64_t ticks, bool has_new_call)
{
    struct pool_share *share = eviction_find_share(pool, serial, ticks);
    if (!share)
        return;
    if (has_new_call)
        share->newest_watched_from = (uint16_t)share->newest;
    if (share->watched_since != ticks)
        share->watched_from = share->newest_watched_from;
    share->watched_since = ticks;
}

void pool_hold_newest(struct pool *pool, enum hold_reason reason, bool hold)
{
    pool->header->eviction.holds[reason] = hold ? pool->header->chunks.last_stamp + 1 : 0;
}
