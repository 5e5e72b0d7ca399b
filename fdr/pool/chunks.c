#include "fdr/pool/chunks.h"

#include "fdr/base/relaxed.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "fdr/pool/walk.h"

#include <sys/param.h>

enum {
    BACKLOG_BYTES_MAX = 256 << 20,
    BACKLOG_BYTES_TO_WAKE = 512 << 10,
    ROOM_WORTH_OFFERING = 640
};

bool chunk_change(struct pool_chunk *chunk, union chunk_status from, enum chunk_state to,
                  uint32_t holder)
{
    union chunk_status next = {.state = to, .turn = from.turn + 1U, .holder = holder};
    return atomic_compare_exchange_strong(&chunk->status, &from.word, next.word);
}

static void give_back(struct pool_chunk *chunk, enum chunk_state state, uint32_t holder)
{
    chunk_change(chunk, chunk_status(chunk), state, holder);
}

/* A pool's pages that have rested may have been written back to its file. They fault again, and on
 * some file systems need new space. */
static bool may_have_been_written_back(const struct pool *pool, const struct pool_chunk *chunk)
{
    return PEEK(pool->header->ring_file.output_inode) &&
           ticks_now() - chunk->sealed_ticks > pool->header->clock.ticks_per_second;
}

static void drop_contents(struct pool *pool, struct pool_chunk *chunk)
{
    _Atomic uint64_t *until = &pool->header->chunks.overwritten_until;
    union chunk_reuse reuse = chunk_reuse(chunk);
    reuse.overwritten_calls += pool_chunk_end(pool, chunk).calls;
    reuse.generation++;
    if (chunk->sealed_ticks > PEEK(*until))
        *until = PEEK(chunk->sealed_ticks);
    /* With the fence, tells pool_snapshot() that what it copied may be torn. */
    chunk->reuse = reuse.word;
    atomic_thread_fence(memory_order_release);
    POKE(chunk->tail, 0);
    POKE(chunk->pins, 0);
    POKE(chunk->has_last_calls, false);
}

/* Takes the chunk if its status is still the one by which it was chosen, and empties it. */
static bool take(struct pool *pool, struct pool_chunk *chunk, union chunk_status seen,
                 const struct pool_claim *claim, struct pool_place *place)
{
    if (!chunk_change(chunk, seen, CHUNK_HELD, pool->image))
        return false;
    bool is_new = !chunk->offset;
    if (is_new)
        chunk->offset = pool_allocate(pool, pool->shape.chunk_size);
    void *bytes = pool_at(pool, chunk->offset, pool->shape.chunk_size);
    /* A track that has filled one chunk will fill the next. */
    bool populates = is_new ? !claim->may_share : may_have_been_written_back(pool, chunk);
    if (!bytes || eviction_is_pinned(pool, chunk, seen.holder) ||
        (populates && !pool_populate(bytes, pool->shape.chunk_size))) {
        give_back(chunk, seen.state, seen.holder);
        return false;
    }
    drop_contents(pool, chunk);
    *place = (struct pool_place){chunk, NULL, bytes, pool->shape.chunk_size, NULL};
    return true;
}

static bool take_unused(struct pool *pool, const struct pool_claim *claim, struct pool_place *place)
{
    struct pool_header *header = pool->header;
    uint32_t used;
    while ((used = header->chunks.used) < pool->shape.chunk_count) {
        struct pool_chunk *chunk = &header->table[used];
        union chunk_status seen = chunk_status(chunk);
        bool taken = seen.state == CHUNK_UNUSED && take(pool, chunk, seen, claim, place);
        if (!taken && chunk_status(chunk).state == CHUNK_UNUSED)
            return false; /* The disk is full. */
        /* This is the cursor's first lap. */
        if (atomic_compare_exchange_strong(&header->chunks.used, &used, used + 1))
            header->eviction.cursor++;
        if (taken)
            return true;
    }
    return false;
}

/* Offers are a stack that may lose entries in a race. A lost one is only evicted with room left. */
static void offer(struct pool *pool, const struct pool_chunk *chunk)
{
    struct chunks_section *chunks = &pool->header->chunks;
    uint32_t count = chunks->offer_count;
    while (count < POOL_OFFERS &&
           !atomic_compare_exchange_weak(&chunks->offer_count, &count, count + 1))
        continue;
    if (count < POOL_OFFERS)
        chunks->offers[count] = (uint32_t)(chunk - pool->header->table) + 1;
}

/* Tracks that write little share chunks; one each would push everything else out of a ring. */
static bool take_offer(struct pool *pool, const struct pool_claim *claim, struct pool_place *place)
{
    struct chunks_section *chunks = &pool->header->chunks;
    for (uint32_t count; claim->may_share && (count = chunks->offer_count);) {
        if (!atomic_compare_exchange_weak(&chunks->offer_count, &count, count - 1))
            continue;
        uint32_t index = atomic_exchange(&chunks->offers[(count - 1) % POOL_OFFERS], 0) - 1;
        if (index >= pool->shape.chunk_count)
            continue;
        struct pool_chunk *chunk = &pool->header->table[index];
        union chunk_status seen = chunk_status(chunk);
        if (seen.state != CHUNK_SEALED || chunk->pins || !chunk->has_last_calls ||
            !chunk_change(chunk, seen, CHUNK_HELD, pool->image))
            continue;
        struct pool_segment *last = pool_chunk_end(pool, chunk).segment;
        if (last && (*place = pool_place_after(pool, chunk, last)).room >= claim->least_room)
            return true;
        give_back(chunk, CHUNK_SEALED, seen.holder);
    }
    return false;
}

static bool is_reusable(const struct pool *pool, union chunk_status status)
{
    return status.state == (pool->shape.flags & POOL_DRAINED ? CHUNK_DRAINED : CHUNK_SEALED);
}

static bool evict(struct pool *pool, const struct pool_claim *claim, struct pool_place *place)
{
    struct pool_header *header = pool->header;
    uint32_t count = pool_chunks_used(pool);
    eviction_pay_debts(pool);
    /* Two laps, since some chunks are spared for one. */
    for (uint32_t step = 0; step < 2 * count; step++) {
        struct pool_chunk *chunk = &header->table[header->eviction.cursor++ % count];
        union chunk_status seen = chunk_status(chunk);
        if (is_reusable(pool, seen) && !eviction_is_pinned(pool, chunk, seen.holder) &&
            !eviction_spares(pool, chunk, claim) && take(pool, chunk, seen, claim, place))
            return true;
    }
    return false;
}

/* When all are spared, a track loses its own oldest chunk, and one that is on hold last. */
static bool evict_own(struct pool *pool, const struct pool_claim *claim, struct pool_place *place)
{
    struct pool_chunk *best = NULL;
    union chunk_status best_seen = {0};
    uint64_t least = UINT64_MAX;
    FOR_EACH_CHUNK(chunk, pool) {
        union chunk_status seen = chunk_status(chunk);
        if (!is_reusable(pool, seen) || chunk->track != claim->serial ||
            eviction_is_pinned(pool, chunk, seen.holder))
            continue;
        uint64_t worth = (uint64_t)eviction_is_on_hold(pool, chunk) << 32 | chunk->number;
        if (worth < least) {
            least = worth;
            best = chunk;
            best_seen = seen;
        }
    }
    return best && take(pool, best, best_seen, claim, place);
}

/* The lowest first: the same few chunks go round, and stay in the cache. */
static bool take_any(struct pool *pool, uint32_t first, const struct pool_claim *claim,
                     struct pool_place *place)
{
    for (uint32_t i = first, count = pool_chunks_used(pool); i < count; i++) {
        struct pool_chunk *chunk = &pool->header->table[i];
        union chunk_status seen = chunk_status(chunk);
        if (is_reusable(pool, seen) && take(pool, chunk, seen, claim, place))
            return true;
    }
    return false;
}

static bool take_drained(struct pool *pool, const struct pool_claim *claim,
                         struct pool_place *place)
{
    struct chunks_section *chunks = &pool->header->chunks;
    uint32_t first = chunks->first_drained;
    bool taken = take_any(pool, first, claim, place);
    /* The recorder lowers it again. */
    atomic_compare_exchange_strong(&chunks->first_drained, &first,
                                   taken ? (uint32_t)(place->chunk - pool->header->table) + 1
                                         : pool->shape.chunk_count);
    return taken ||
           ((int64_t)PEEK(chunks->backlog) * pool->shape.chunk_size < BACKLOG_BYTES_MAX &&
            take_unused(pool, claim, place)) ||
           take_any(pool, 0, claim, place);
}

static bool try_claim(struct pool *pool, const struct pool_claim *claim, struct pool_place *place)
{
    uint32_t flags = pool->shape.flags;
    if (flags == POOL_DRAINED)
        return take_drained(pool, claim, place);
    return take_offer(pool, claim, place) || take_unused(pool, claim, place) ||
           (flags & POOL_WRAPS && (evict(pool, claim, place) || evict_own(pool, claim, place) ||
                                   take_any(pool, 0, claim, place)));
}

bool pool_claim(struct pool *pool, const struct pool_claim *claim, struct pool_place *place)
{
    struct pool_header *header = pool->header;
    for (struct patience patience = {0};;) {
        uint32_t round = header->recorder.round;
        bool drain_will_help = header->chunks.backlog > 0;
        if (pool_has_ended(pool) || !members_have(pool, pool->image))
            return false;
        if (try_claim(pool, claim, place))
            break;
        pool_wake_recorder(pool);
        if (!drain_will_help ||
            !pool_wait_for_recorder(pool, &header->recorder.round, round, &patience))
            return false;
    }
    struct pool_chunk *chunk = place->chunk;
    POKE(chunk->track, claim->serial);
    POKE(chunk->number, claim->number);
    if (!place->previous)
        POKE(chunk->claimed_after, (uint32_t)header->chunks.last_stamp);
    if ((place->share = eviction_find_share(pool, claim->serial, true)))
        POKE(chunk->share, (uint16_t)(place->share - header->eviction.shares));
    header->chunks.held++;
    return true;
}

struct pool_place pool_place_after(const struct pool *pool, struct pool_chunk *chunk,
                                   struct pool_segment *finished)
{
    uint8_t *bytes = pool_at(pool, chunk->offset, pool->shape.chunk_size);
    uint64_t start = (uintptr_t)finished - (uintptr_t)bytes +
                     roundup(progress_end(pool_segment_progress(finished)), 8) +
                     (chunk->pins ? POOL_HOLE_SIZE : 0);
    if (!bytes || start >= pool->shape.chunk_size)
        return (struct pool_place){chunk, finished, NULL, 0, NULL};
    return (struct pool_place){chunk, finished, (struct pool_segment *)(bytes + start),
                               (uint32_t)(pool->shape.chunk_size - start), NULL};
}

void pool_publish(const struct pool_place *place)
{
    /* Both are acquired in walk.c. */
    if (place->previous)
        atomic_store_explicit(&place->previous->next,
                              (uint32_t)((char *)place->segment - (char *)place->previous),
                              memory_order_release);
    else
        atomic_store_explicit(&place->chunk->filled, chunk_reuse(place->chunk).generation + 1U,
                              memory_order_release);
    if (place->share)
        POKE(place->share->newest, chunk_as_newest(place->chunk));
}

void pool_seal(struct pool *pool, struct pool_chunk *chunk, enum seal_reason reason)
{
    struct pool_header *header = pool->header;
    bool drained = pool->shape.flags & POOL_DRAINED;
    struct chunk_end end = pool_chunk_end(pool, chunk);
    /* Eviction ranks a long track's chunks by its last, which therefore stays its own. */
    bool offers =
        !drained && end.segment &&
        (reason == SEAL_IDLE || (reason == SEAL_ENDED && chunk->number < SHORT_TRACK_CHUNKS)) &&
        pool_place_after(pool, chunk, end.segment).room >= ROOM_WORTH_OFFERING;
    if (reason != SEAL_FULL)
        POKE(chunk->has_last_calls, true);
    POKE(chunk->tail, end.tail.word);
    POKE(chunk->sealed_ticks, end.segment ? end.segment->last_ticks : 0);
    POKE(chunk->sealed_at, (uint32_t)PEEK(header->eviction.cursor));
    POKE(chunk->stamp, ++header->chunks.last_stamp);
    header->chunks.held--;
    int64_t backlog = drained ? ++header->chunks.backlog : 0;
    /* Publishes the whole chunk to the recorder and to its next holder. */
    give_back(chunk, CHUNK_SEALED, pool->image);
    if (offers)
        offer(pool, chunk);
    if (backlog * pool->shape.chunk_size >= BACKLOG_BYTES_TO_WAKE)
        pool_wake_recorder(pool);
}

void pool_close(struct pool *pool)
{
    pool->header->recorder.closed = true;
    FOR_EACH_CHUNK(chunk, pool) {
        struct pool_segment *last =
            chunk_status(chunk).state == CHUNK_HELD ? pool_chunk_end(pool, chunk).segment : NULL;
        if (last)
            last->limit = 0;
    }
}

bool pool_search_for_dead(struct pool *pool, uint32_t pid_space)
{
    enum { PAUSE_US = 20000, PAUSE_AFTER_A_FIND_US = 200 };
    struct pool_header *header = pool->header;
    int32_t held = 0;
    bool found = false;
    members_remove_dead(pool, pid_space);
    FOR_EACH_CHUNK(chunk, pool) {
        union chunk_status seen = chunk_status(chunk);
        if (seen.state != CHUNK_HELD)
            continue;
        if (members_have(pool, seen.holder)) {
            held++;
        } else if (chunk_change(chunk, seen, CHUNK_HELD, pool->image)) {
            found = true;
            chunk->pins = 0;
            /* A holder that was killed while it took the chunk has not yet put its track there. */
            if (eviction_share_of(pool, chunk)->image == seen.holder)
                pool_end_share(pool, chunk->track);
            pool_seal(pool, chunk, SEAL_ENDED);
        }
    }
    header->chunks.held = held;
    uint64_t snapshot = header->eviction.snapshot;
    if (snapshot && !members_have(pool, (uint32_t)(snapshot >> 32)) &&
        atomic_compare_exchange_strong(&header->eviction.snapshot, &snapshot, 0))
        pool_hold_newest(pool, HOLD_FOR_SNAPSHOT, false);
    struct fdr_clock clock = pool_clock(pool);
    header->members.next_search =
        ticks_now() + fdr_clock_ticks(&clock, (found ? PAUSE_AFTER_A_FIND_US : PAUSE_US) * 1000ULL);
    return found;
}
