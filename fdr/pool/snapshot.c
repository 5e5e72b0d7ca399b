#include "fdr/pool/snapshot.h"

#include "fdr/pool/clock.h"
#include "fdr/pool/eviction.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { COPY_TRIES = 4, HOLD_TRIES = 8 };
/* Threads go on in the oldest of the chunks, which are therefore copied and not pinned. */
enum { UNPINNED_SHARE = 8, UNPINNED_LEAST = 64 };

/* A live track takes back its newest entries when `min-duration` drops their calls. Whatever is
 * the same on a second look was all there at one time. */
static void keep_what_stayed(struct pool_piece *copy, const struct pool_piece *live)
{
    atomic_thread_fence(memory_order_acquire);
    uint32_t end = progress_end(pool_segment_progress(live->segment));
    uint32_t start = (uint32_t)(live->records - (const uint8_t *)live->segment);
    struct pool_piece rest = *copy;
    rest.size = MIN(copy->size, end > start ? end - start : 0);
    if (rest.size == copy->size && !memcmp(copy->records, live->records, rest.size))
        return;
    copy->size = copy->calls = 0;
    for (struct fdr_record record; piece_take(&rest, &record);) {
        uint32_t next = (uint32_t)(rest.records - copy->records);
        if (memcmp(copy->records + copy->size, live->records + copy->size, next - copy->size) != 0)
            break;
        copy->size = next;
        copy->calls += record_enters(&record);
    }
}

size_t piece_move(struct pool_piece *piece, uint8_t *copy)
{
    struct pool_piece live = *piece;
    size_t start = (size_t)(live.records - (const uint8_t *)live.segment);
    memcpy(copy, live.segment, start + live.size);
    piece->segment = (const void *)copy;
    piece->records = copy + start;
    if (!live.finished)
        keep_what_stayed(piece, &live);
    return roundup(start + live.size, 8);
}

static bool pin(const struct pool_snapshot *snapshot, struct pool_chunk *chunk, uint64_t since)
{
    if (chunk_status(chunk).state != CHUNK_SEALED || chunk->sealed_ticks < since)
        return false;
    /* A thread that takes a chunk marks it as held, and then looks at its pins. */
    chunk->pinned_for = (uint32_t)snapshot->ticket;
    return chunk_status(chunk).state == CHUNK_SEALED;
}

/* Returns 0, -ENOMEM, or -EAGAIN if the chunk was reused meanwhile. */
static int add_chunk(const struct pool *pool, const struct pool_chunk *chunk, uint64_t since,
                     bool still, struct pool_snapshot *snapshot)
{
    union chunk_reuse reuse = chunk_reuse(chunk);
    /* A track's last segment shows calls that are still open. */
    bool is_newest = eviction_share_of(pool, chunk)->newest == chunk_as_newest(chunk);
    bool is_too_old = chunk_status(chunk).state != CHUNK_HELD && chunk->sealed_ticks < since &&
                      !chunk->has_last_calls && !is_newest;
    size_t count = snapshot->count, copied_before = snapshot->copied;
    struct pool_walk walk = pool_walk_start(pool, chunk);
    for (struct pool_piece piece; !is_too_old && pool_walk_next(&walk, &piece);) {
        if (!scratch_reserve(&snapshot->list, (count + 1) * sizeof piece))
            return -ENOMEM;
        if (!still || !piece.finished)
            snapshot->copied +=
                piece_move(&piece, (uint8_t *)snapshot->copies.bytes + snapshot->copied);
        piece.is_last = is_newest && piece.serial == chunk->track;
        snapshot->pieces = snapshot->list.bytes;
        snapshot->pieces[count++] = piece;
    }
    atomic_thread_fence(memory_order_acquire);
    if (chunk_reuse(chunk).word != reuse.word) {
        snapshot->copied = copied_before;
        return -EAGAIN;
    }
    snapshot->count = count;
    snapshot->overwritten_calls += reuse.overwritten_calls;
    return 0;
}

static uint64_t order_of(const struct pool_piece *piece)
{
    return (uint64_t)piece->serial << 32 | piece->sequence;
}

static void sift_down(struct pool_piece *heap, size_t at, size_t count)
{
    struct pool_piece moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && order_of(&heap[child + 1]) > order_of(&heap[child]);
        if (order_of(&heap[child]) <= order_of(&moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* A heap sort, because qsort() calls malloc() and a crash handler may be our caller. */
static void sort_pieces(struct pool_piece *pieces, size_t count)
{
    for (size_t at = count / 2; at--;)
        sift_down(pieces, at, count);
    while (count-- > 1) {
        struct pool_piece greatest = pieces[0];
        pieces[0] = pieces[count];
        pieces[count] = greatest;
        sift_down(pieces, 0, count);
    }
}

/* How many chunks the threads are likely to fill while the snapshot is written. */
static uint64_t expected_demand(const struct pool *pool)
{
    enum { RECENT_MS = 20, WRITING_MS_PER_GIB = 700 };
    struct fdr_clock clock = pool_clock(pool);
    uint64_t since = ticks_now() - fdr_clock_ticks(&clock, RECENT_MS * NS_PER_MS), recent = 0;
    FOR_EACH_CHUNK(chunk, pool)
        recent += chunk->sealed_ticks >= since;
    return scale(recent * WRITING_MS_PER_GIB, pool_ring_size(pool->shape),
                 RECENT_MS * (1ULL << 30));
}

/* How many chunks from the cursor on have to stay free to take. Half are pinned in any case. */
static uint32_t count_unpinned(const struct pool *pool, uint64_t cursor, uint32_t count)
{
    uint32_t total = pool->shape.chunk_count, i = 0;
    uint64_t demand = expected_demand(pool);
    uint64_t wanted = MAX(MAX(total / UNPINNED_SHARE, UNPINNED_LEAST), MIN(demand, total / 2));
    for (uint32_t spare = total - count; i < count && spare < wanted; i++)
        spare += chunk_status(&pool->header->table[(cursor + i) % count]).state == CHUNK_SEALED;
    return i;
}

/* Only one snapshot at a time can hold and pin chunks. */
static void hold_newest(const struct pool *pool, struct pool_snapshot *snapshot)
{
    struct pool_header *header = pool->header;
    uint64_t ticket = (uint64_t)pool->image << 32 | ++header->eviction.last_snapshot;
    if (!atomic_compare_exchange_strong(&header->eviction.snapshot, &(uint64_t){0}, ticket))
        return;
    snapshot->ticket = ticket;
    /* We may lose the CPU at any point, for longer than a flood takes to go round the ring. */
    for (int tries = 0; tries < HOLD_TRIES; tries++) {
        uint64_t stamp = header->chunks.last_stamp;
        snapshot->taken_at = ticks_now();
        header->eviction.holds[HOLD_FOR_SNAPSHOT] = stamp + 1;
        if (header->chunks.last_stamp - stamp <= pool->shape.chunk_count / 32)
            break;
    }
}

int pool_snapshot(const struct pool *pool, uint64_t since, bool is_still,
                  struct pool_snapshot *snapshot)
{
    struct pool_header *header = pool->header;
    *snapshot = (struct pool_snapshot){.taken_at = ticks_now()};
    if (!is_still && pool->image)
        hold_newest(pool, snapshot);
    uint32_t count = pool_chunks_used(pool);
    size_t most = (size_t)count * pool->shape.chunk_size;
    int error = scratch_reserve(&snapshot->copies, most) ? 0 : -ENOMEM;
    if (!error && !is_still)
        madvise(snapshot->copies.bytes, most, MADV_HUGEPAGE);

    snapshot->overwritten_until = header->chunks.overwritten_until;
    uint64_t cursor = header->eviction.cursor;
    /* A thread that finds no drained chunk would lose its calls. */
    bool pins = snapshot->ticket && !(pool->shape.flags & POOL_DRAINED);
    uint32_t unpinned = pins ? count_unpinned(pool, cursor, count) : 0;
    /* Pinning is quick, and comes first. Copying goes from the oldest on, ahead of the threads. */
    for (uint32_t step = 0; step < count && error != -ENOMEM; step++) {
        uint32_t i = (unpinned + step) % count;
        struct pool_chunk *chunk = &header->table[(cursor + i) % count];
        bool still = is_still || (pins && i >= unpinned && pin(snapshot, chunk, since));
        error = -EAGAIN;
        for (int tries = 0; error == -EAGAIN && tries < COPY_TRIES; tries++)
            error = add_chunk(pool, chunk, since, still, snapshot);
        if (error == -EAGAIN)
            snapshot->overwritten_calls += chunk_reuse(chunk).overwritten_calls;
    }
    if (error == -ENOMEM) {
        pool_snapshot_free(pool, snapshot);
        return error;
    }
    sort_pieces(snapshot->pieces, snapshot->count);
    return 0;
}

bool pool_snapshot_free(const struct pool *pool, struct pool_snapshot *snapshot)
{
    struct eviction_section *eviction = &pool->header->eviction;
    bool stayed = !snapshot->ticket || eviction->snapshot == snapshot->ticket;
    if (snapshot->ticket && stayed) {
        eviction->holds[HOLD_FOR_SNAPSHOT] = 0;
        eviction->snapshot = 0;
    }
    scratch_free(&snapshot->list);
    scratch_free(&snapshot->copies);
    return stayed;
}
