#include "fdr/pool/chunks.h"

#include "fdr/base/futex.h"
#include "fdr/base/relaxed.h"
#include "fdr/pool/eviction.h"
#include "fdr/pool/read.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { BACKLOG_BYTES_MAX = 256 << 20, BACKLOG_BYTES_TO_WAKE = 512 << 10, ADOPTABLE_ROOM = 2048 };
enum { WAIT_SLICE_MS = 20, PATIENCE_MS = 3000 };

static bool change_state(struct pool_chunk *chunk, uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(&chunk->state, &from, to);
}

/* Returns the chunk's last segment, and adds up its calls. */
static struct pool_segment *last_segment(const struct pool *pool, const struct pool_chunk *chunk,
                                         uint64_t *calls)
{
    struct pool_walk walk = pool_walk_start(pool, chunk);
    struct pool_piece piece = {0};
    for (*calls = 0; pool_walk_next(&walk, &piece);)
        *calls += piece.calls;
    return (struct pool_segment *)piece.segment;
}

/* A chunk as it was when it was judged. The judge may have been asleep since. */
struct candidate {
    struct pool_chunk *chunk;
    uint32_t generation, state;
};

static struct candidate look_at(struct pool_chunk *chunk)
{
    uint32_t generation = atomic_load(&chunk->generation);
    return (struct candidate){chunk, generation, atomic_load(&chunk->state)};
}

/* Takes the chunk if it is unchanged, dropping what it held. */
static bool take(struct pool *pool, struct candidate candidate,
                 const struct pool_claimant *claimant, struct pool_place *place)
{
    struct pool_chunk *chunk = candidate.chunk;
    uint32_t state = candidate.state;
    if (!change_state(chunk, state, CHUNK_CLAIMED))
        return false;
    if (state == CHUNK_UNUSED && !chunk->offset)
        chunk->offset = pool_allocate(pool, pool->shape.chunk_size);
    void *bytes = pool_at(pool, chunk->offset, pool->shape.chunk_size);
    /* A thread that has filled one chunk will fill the next. And a file's pages that have rested
     * may have been written back: they fault again, and on some file systems need new space. */
    bool populates = state == CHUNK_UNUSED ? claimant->number
                                           : pool->path && ticks_now() - chunk->sealed_ticks >
                                                               pool->header->ticks_per_second;
    if (!bytes || atomic_load(&chunk->pins) || chunk->generation != candidate.generation ||
        (populates && !pool_populate(bytes, pool->shape.chunk_size))) {
        atomic_store(&chunk->state, state);
        return false;
    }
    if (state != CHUNK_UNUSED) {
        uint64_t calls;
        last_segment(pool, chunk, &calls);
        chunk->overwritten_calls = calls;
        chunk->overwritten_total = pool->header->overwritten_calls += calls;
        if (chunk->sealed_ticks > PEEK(pool->header->overwritten_until))
            pool->header->overwritten_until = PEEK(chunk->sealed_ticks);
    }
    /* With the fence, tells pool_snapshot() that what it copied may be torn. */
    chunk->generation++;
    atomic_thread_fence(memory_order_release);
    *place = (struct pool_place){chunk, NULL, bytes, pool->shape.chunk_size, NULL};
    return true;
}

static bool take_unused(struct pool *pool, const struct pool_claimant *claimant,
                        struct pool_place *place)
{
    struct pool_header *header = pool->header;
    uint32_t used;
    while ((used = atomic_load(&header->chunks_used)) < pool->shape.chunk_count) {
        struct pool_chunk *chunk = &header->chunks[used];
        bool taken = take(pool, (struct candidate){chunk, 0, CHUNK_UNUSED}, claimant, place);
        if (!taken && atomic_load(&chunk->state) == CHUNK_UNUSED)
            return false; /* The disk is full. */
        atomic_compare_exchange_strong(&header->chunks_used, &used, used + 1);
        if (taken)
            return true;
    }
    return false;
}

/* Short-lived threads share chunks; one each would push everything else out of a ring. */
static bool adopt_left(struct pool *pool, const struct pool_claimant *claimant,
                       struct pool_place *place)
{
    struct pool_header *header = pool->header;
    for (size_t i = 0; !claimant->number && i < COUNT(header->left_chunks); i++) {
        uint32_t number =
            PEEK(header->left_chunks[i]) ? atomic_exchange(&header->left_chunks[i], 0) : 0;
        if (!number || number > pool->shape.chunk_count)
            continue;
        struct pool_chunk *chunk = &header->chunks[number - 1];
        if (!change_state(chunk, CHUNK_LEFT, CHUNK_LIVE))
            continue;
        uint64_t calls;
        struct pool_segment *last = last_segment(pool, chunk, &calls);
        if (last && (*place = pool_place_after(pool, chunk, last)).room >= claimant->least_room) {
            header->sealed_calls -= calls;
            return true;
        }
        atomic_store(&chunk->state, CHUNK_LEFT);
    }
    return false;
}

static bool is_reusable(const struct pool *pool, uint32_t state)
{
    if (pool->shape.flags & POOL_DRAINED)
        return state == CHUNK_DRAINED;
    return state == CHUNK_SEALED || state == CHUNK_LEFT;
}

static bool evict(struct pool *pool, const struct pool_claimant *claimant, struct pool_place *place)
{
    struct pool_header *header = pool->header;
    uint32_t count = MIN(atomic_load(&header->chunks_used), pool->shape.chunk_count);
    eviction_repay_favour(pool);
    for (uint32_t step = 0; step < count; step++) {
        struct candidate next = look_at(&header->chunks[header->hand++ % count]);
        if (is_reusable(pool, next.state) &&
            !eviction_spares(pool, next.chunk, next.state, claimant) &&
            take(pool, next, claimant, place))
            return true;
    }
    return false;
}

/* When all are spared, a thread pays for itself: with its oldest chunk, and a held one last. */
static bool evict_own(struct pool *pool, const struct pool_claimant *claimant,
                      struct pool_place *place)
{
    uint32_t count = MIN(atomic_load(&pool->header->chunks_used), pool->shape.chunk_count);
    struct candidate best = {0};
    uint64_t least = UINT64_MAX;
    for (struct pool_chunk *chunk = pool->header->chunks; count--; chunk++) {
        struct candidate next = look_at(chunk);
        if (!is_reusable(pool, next.state) || chunk->owner != claimant->serial || chunk->pins)
            continue;
        uint64_t worth = (uint64_t)eviction_is_held(pool, chunk) << 32 | chunk->number;
        if (worth < least) {
            least = worth;
            best = next;
        }
    }
    return best.chunk && take(pool, best, claimant, place);
}

/* The lowest first: the same few chunks go round, and stay in the cache. */
static bool take_any(struct pool *pool, const struct pool_claimant *claimant,
                     struct pool_place *place)
{
    uint32_t count = MIN(atomic_load(&pool->header->chunks_used), pool->shape.chunk_count);
    for (struct pool_chunk *chunk = pool->header->chunks; count--; chunk++) {
        struct candidate next = look_at(chunk);
        if (is_reusable(pool, next.state) && take(pool, next, claimant, place))
            return true;
    }
    return false;
}

static bool try_claim(struct pool *pool, const struct pool_claimant *claimant,
                      struct pool_place *place)
{
    uint32_t flags = pool->shape.flags;
    if (flags == POOL_DRAINED)
        return take_any(pool, claimant, place) ||
               ((uint64_t)PEEK(pool->header->backlog) * pool->shape.chunk_size <
                    BACKLOG_BYTES_MAX &&
                take_unused(pool, claimant, place));
    return adopt_left(pool, claimant, place) || take_unused(pool, claimant, place) ||
           (flags & POOL_WRAPS &&
            (evict(pool, claimant, place) || evict_own(pool, claimant, place) ||
             take_any(pool, claimant, place)));
}

void pool_wake_recorder(struct pool *pool)
{
    struct pool_header *header = pool->header;
    if (header->recorder_idle && atomic_exchange(&header->recorder_idle, 0))
        futex_wake_all(&header->recorder_idle);
}

/* False if waiting would not help. Once the recorder has stalled, nobody waits until it moves. */
static bool wait_for_recorder(struct pool *pool, uint32_t round)
{
    struct pool_header *header = pool->header;
    pool_wake_recorder(pool);
    for (int waited = 0; atomic_load(&header->drain_round) == round; waited += WAIT_SLICE_MS) {
        if (waited >= PATIENCE_MS)
            header->stalled_round = round;
        if (header->stalled_round == round || pool_is_abandoned(pool))
            return false;
        futex_wait(&header->drain_round, round, WAIT_SLICE_MS * NS_PER_MS);
    }
    return true;
}

bool pool_claim(struct pool *pool, const struct pool_claimant *claimant, struct pool_place *place)
{
    struct pool_header *header = pool->header;
    for (int idle_rounds = 0;;) {
        uint32_t round = atomic_load(&header->drain_round);
        if (pool_is_abandoned(pool))
            return false;
        if (try_claim(pool, claimant, place))
            break;
        /* With every chunk live, a round helps only by finding those of dead processes. */
        idle_rounds = header->live_chunks >= pool->shape.chunk_count ? idle_rounds + 1 : 0;
        if (!(pool->shape.flags & POOL_DRAINED) || idle_rounds > 2 ||
            !wait_for_recorder(pool, round))
            return false;
    }
    place->chunk->owner = claimant->serial;
    place->chunk->number = claimant->number;
    place->chunk->pid = claimant->pid;
    place->chunk->claimed_after = (uint32_t)header->last_stamp;
    if ((place->owner = eviction_find_owner(pool, claimant->serial, true)))
        place->chunk->owner_slot = (uint32_t)(place->owner - header->owners);
    header->live_chunks++;
    return true;
}

struct pool_place pool_place_after(const struct pool *pool, struct pool_chunk *chunk,
                                   struct pool_segment *finished)
{
    char *end = (char *)pool->header + chunk->offset + pool->shape.chunk_size;
    char *start = (char *)finished + roundup(progress_end(pool_segment_progress(finished)), 8) +
                  (atomic_load(&chunk->pins) ? POOL_HOLE_SIZE : 0);
    return (struct pool_place){chunk, finished, (struct pool_segment *)start,
                               start < end ? (uint32_t)(end - start) : 0, NULL};
}

void pool_publish(const struct pool_place *place)
{
    /* Both are acquired by pool_walk_next() and its callers. */
    if (place->previous)
        atomic_store_explicit(&place->previous->next,
                              (uint32_t)((char *)place->segment - (char *)place->previous),
                              memory_order_release);
    else
        atomic_store_explicit(&place->chunk->state, CHUNK_LIVE, memory_order_release);
    if (place->owner)
        place->owner->newest_number = chunk_as_newest(place->chunk);
}

static void offer(struct pool *pool, const struct pool_chunk *chunk)
{
    struct pool_header *header = pool->header;
    for (size_t i = 0; i < COUNT(header->left_chunks); i++) {
        uint32_t empty = 0, number = (uint32_t)(chunk - header->chunks) + 1;
        if (atomic_compare_exchange_strong(&header->left_chunks[i], &empty, number))
            return;
    }
}

void pool_seal(struct pool *pool, struct pool_chunk *chunk, bool left)
{
    struct pool_header *header = pool->header;
    bool drained = pool->shape.flags & POOL_DRAINED;
    uint64_t calls;
    struct pool_segment *last = last_segment(pool, chunk, &calls);
    bool adoptable = left && !drained && last && chunk->number < SHORT_LIFE_CHUNKS &&
                     pool_place_after(pool, chunk, last).room >= ADOPTABLE_ROOM;
    if (left)
        pool_end_thread(pool, chunk->owner);
    header->sealed_calls += calls;
    header->live_chunks--;
    chunk->pid = 0;
    chunk->sealed_ticks = last ? last->last_ticks : 0;
    chunk->stamp = ++header->last_stamp;
    uint64_t backlog = drained ? ++header->backlog : 0;
    /* Publishes the whole chunk to the recorder and to its next owner. */
    atomic_store(&chunk->state, left && !drained ? CHUNK_LEFT : CHUNK_SEALED);
    if (adoptable)
        offer(pool, chunk);
    if (backlog * pool->shape.chunk_size >= BACKLOG_BYTES_TO_WAKE)
        pool_wake_recorder(pool);
}

void pool_seal_orphans(struct pool *pool, pid_t replaced)
{
    uint32_t count = MIN(atomic_load(&pool->header->chunks_used), pool->shape.chunk_count);
    pid_t alive = 0;
    for (struct pool_chunk *chunk = pool->header->chunks; count--; chunk++) {
        pid_t pid = atomic_load(&chunk->state) == CHUNK_LIVE ? chunk->pid : 0;
        if (pid <= 0 || pid == alive || (replaced && pid != replaced))
            continue;
        if (!replaced && (!kill(pid, 0) || errno != ESRCH)) {
            alive = pid;
        } else if (atomic_load(&chunk->state) == CHUNK_LIVE && chunk->pid == pid) {
            chunk->pins = 0;
            pool_seal(pool, chunk, true);
        }
    }
}

bool pool_is_abandoned(const struct pool *pool)
{
    const volatile int *lock_word = &pool->header->recorder_alive.__data.__lock;
    return atomic_load(&pool->header->closed) || *lock_word & FUTEX_OWNER_DIED;
}
