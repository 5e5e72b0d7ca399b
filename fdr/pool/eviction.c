#include "fdr/pool/eviction.h"

#include "fdr/base/relaxed.h"
#include "fdr/pool/read.h"

#include <sys/param.h>

enum { OWNER_PROBES = 64 };

struct pool_owner *eviction_find_owner(const struct pool *pool, uint32_t serial, bool claims)
{
    struct pool_owner *owners = pool->header->owners;
    for (uint32_t i = 0; i < OWNER_PROBES; i++)
        if (PEEK(owners[(serial + i) % POOL_OWNER_SLOTS].newest_number) >> 32 == serial)
            return &owners[(serial + i) % POOL_OWNER_SLOTS];
    for (uint32_t i = 0; claims && i < OWNER_PROBES; i++) {
        struct pool_owner *owner = &owners[(serial + i) % POOL_OWNER_SLOTS];
        uint64_t ended = PEEK(owner->newest_number);
        if (!(ended >> 32) &&
            atomic_compare_exchange_strong(&owner->newest_number, &ended, (uint64_t)serial << 32)) {
            owner->hold_since = 0;
            pool->header->live_owners++;
            return owner;
        }
    }
    return NULL;
}

/* The serial goes, which marks the thread as ended; the number stays, to rank its chunks. */
void pool_end_thread(struct pool *pool, uint32_t serial)
{
    struct pool_owner *owner = eviction_find_owner(pool, serial, false);
    if (!owner)
        return;
    uint32_t number = (uint32_t)owner->newest_number;
    owner->ended_as = pool->header->long_lives_ended += number >= SHORT_LIFE_CHUNKS;
    owner->newest_number = number;
    pool->header->live_owners--;
}

/* Whether ended threads' records come before those of the chunk's owner. */
static bool was_adopted(const struct pool *pool, const struct pool_chunk *chunk)
{
    if (PEEK(chunk->number))
        return false;
    const struct pool_segment *first = pool_at(pool, chunk->offset, sizeof *first);
    return first && first->thread.serial != PEEK(chunk->owner);
}

/* How many chunks an ended thread keeps. This halves with each later end, so that together they
 * stay within the favour, and each loses its oldest chunks first. */
static uint32_t share_after_end(const struct pool *pool, const struct pool_owner *owner,
                                uint32_t share)
{
    uint32_t later_ends = PEEK(pool->header->long_lives_ended) - (uint32_t)PEEK(owner->ended_as);
    return MAX(share / 4 >> MIN(later_ends, 31), SHORT_LIFE_CHUNKS);
}

bool eviction_is_held(const struct pool *pool, const struct pool_chunk *chunk)
{
    uint64_t held = PEEK(pool->header->held_stamp), stamp = PEEK(chunk->stamp);
    if (stamp < held)
        return held - stamp <= pool->shape.chunk_count / 4;
    return held && (int32_t)((uint32_t)held - PEEK(chunk->claimed_after)) > 0;
}

/* Half of a ring is shared out evenly, as each live thread's newest history. Up to the other half
 * goes, as a favour, to calls that a trigger watches and to the last chunks of ended threads. */
bool eviction_spares(struct pool *pool, const struct pool_chunk *chunk, uint32_t state,
                     const struct pool_claimant *claimant)
{
    struct pool_header *header = pool->header;
    uint32_t threads = MAX(PEEK(header->live_chunks) + 1, PEEK(header->live_owners));
    uint32_t share = MAX(pool->shape.chunk_count / 2 / threads, 2);
    const struct pool_owner *owner = pool_owner_of(pool, chunk);
    uint64_t newest = PEEK(owner->newest_number), hold_since = PEEK(owner->hold_since);
    bool alive = newest >> 32 == PEEK(chunk->owner);
    uint32_t rank = (uint32_t)newest - PEEK(chunk->number);
    if ((alive && rank < share) || eviction_is_held(pool, chunk))
        return true;
    bool watched = alive && hold_since && PEEK(chunk->sealed_ticks) >= hold_since &&
                   rank < pool->shape.chunk_count / 2;
    /* Until a slow call is saved, its history goes before all else. */
    if (watched && PEEK(header->held_stamp))
        return true;
    bool last_words =
        claimant->number >= share && (state == CHUNK_LEFT || was_adopted(pool, chunk) ||
                                      (!alive && rank < share_after_end(pool, owner, share)));
    if (!(watched || last_words) || PEEK(header->favours) >= pool->shape.chunk_count / 2)
        return false;
    header->favours++;
    return true;
}

void eviction_repay_favour(struct pool *pool)
{
    if (PEEK(pool->header->favours) > 0)
        pool->header->favours--;
}

void pool_hold(struct pool *pool, uint32_t serial, uint64_t ticks)
{
    struct pool_owner *owner = eviction_find_owner(pool, serial, ticks);
    if (owner)
        owner->hold_since = ticks;
}

void pool_hold_newest(struct pool *pool, bool hold)
{
    pool->header->held_stamp = hold ? pool->header->last_stamp + 1 : 0;
}
