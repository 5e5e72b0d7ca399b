#include "fdr/pool/read.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { SCRATCH_MIN = 64 << 10, COPY_TRIES = 4 };
/* Threads go on in the oldest of the chunks, which are therefore copied and not pinned. */
enum { UNPINNED_SHARE = 8, UNPINNED_LEAST = 64 };

struct pool_walk pool_walk_start(const struct pool *pool, const struct pool_chunk *chunk)
{
    const uint8_t *bytes = pool_at(pool, chunk->offset, pool->shape.chunk_size);
    return (struct pool_walk){bytes, bytes ? bytes + pool->shape.chunk_size : NULL};
}

bool pool_walk_next(struct pool_walk *walk, struct pool_piece *piece)
{
    const struct pool_segment *segment = (const void *)walk->at;
    size_t room = segment ? (size_t)(walk->end - walk->at) : 0;
    if (room < sizeof *segment)
        return false;
    /* First, since a segment that has a next one is finished. */
    uint32_t next = atomic_load_explicit(&segment->next, memory_order_acquire);
    bool finished = atomic_load_explicit(&segment->final, memory_order_acquire);
    uint64_t progress = pool_segment_progress(segment);
    uint32_t records = segment->records, end = progress_end(progress), listed = segment->listed;
    if (records < sizeof *segment + (uint64_t)listed * sizeof(uint32_t) || end < records ||
        end > room)
        return false;
    *piece = (struct pool_piece){segment,
                                 walk->at + records,
                                 segment->start_ticks,
                                 end - records,
                                 progress_calls(progress),
                                 listed,
                                 finished,
                                 false};
    walk->at = next >= end && next <= room && next % 8 == 0 ? walk->at + next : NULL;
    return true;
}

uint64_t pool_count_calls(const struct pool *pool)
{
    const struct pool_header *header = pool->header;
    uint64_t calls = header->sealed_calls;
    for (uint32_t i = 0; i < MIN(header->chunks_used, pool->shape.chunk_count); i++) {
        if (atomic_load(&header->chunks[i].state) != CHUNK_LIVE)
            continue;
        struct pool_walk walk = pool_walk_start(pool, &header->chunks[i]);
        for (struct pool_piece piece; pool_walk_next(&walk, &piece);)
            calls += piece.calls;
    }
    return calls;
}

uint32_t pool_count_sealed(const struct pool *pool, uint64_t since, uint32_t serial)
{
    const struct pool_header *header = pool->header;
    uint32_t count = 0;
    for (uint32_t i = 0; i < MIN(header->chunks_used, pool->shape.chunk_count); i++)
        count += header->chunks[i].sealed_ticks >= since && header->chunks[i].owner != serial;
    return count;
}

struct record_step record_step(const uint8_t *at, size_t available, uint64_t ticks)
{
    struct record_step step = {.ticks = ticks};
    if (available >= sizeof(struct fdr_function) && !(*at & 1)) {
        struct fdr_function record = *(const struct fdr_function *)at;
        enum fdr_function_kind kind = fdr_function_kind(record);
        bool exits = kind == FDR_EXIT || kind == FDR_TAIL_EXIT;
        return (struct record_step){sizeof record, exits ? RECORD_EXITS : RECORD_ENTERS,
                                    fdr_function_id(record), ticks + record.delta};
    }
    if (available < FDR_METADATA_SIZE)
        return step;
    step.size = FDR_METADATA_SIZE;
    if (*at == FDR_TSC_WRAP) {
        step.ticks = ((const struct fdr_tsc_wrap *)at)->ticks;
    } else if (*at == FDR_NEW_CPU) {
        step.ticks = ((const struct fdr_new_cpu *)at)->ticks;
    } else if (*at == FDR_CUSTOM_EVENT || *at == FDR_TYPED_EVENT) {
        const struct fdr_event *event = (const void *)at;
        uint32_t size = (uint32_t)event->size;
        step.size = size <= available - FDR_METADATA_SIZE ? FDR_METADATA_SIZE + size : 0;
        step.ticks += (uint64_t)(int64_t)event->delta;
    }
    return step;
}

bool scratch_reserve(struct scratch *scratch, size_t size)
{
    if (size <= scratch->capacity)
        return true;
    size_t capacity = roundup(MAX(size, 2 * scratch->capacity), SCRATCH_MIN);
    void *bytes = scratch->bytes
                      ? mremap(scratch->bytes, scratch->capacity, capacity, MREMAP_MAYMOVE)
                      : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *scratch = (struct scratch){bytes, capacity};
    return true;
}

void scratch_free(struct scratch *scratch)
{
    if (scratch->bytes)
        munmap(scratch->bytes, scratch->capacity);
    *scratch = (struct scratch){0};
}

/* A live thread takes back its newest entries when `min-duration` drops their calls. Whatever is
 * the same on a second look was all there at one time. */
static void keep_what_stayed(struct pool_piece *copy, const struct pool_piece *live)
{
    atomic_thread_fence(memory_order_acquire);
    uint32_t end = progress_end(pool_segment_progress(live->segment));
    uint32_t start = (uint32_t)(live->records - (const uint8_t *)live->segment);
    uint32_t size = MIN(copy->size, end > start ? end - start : 0);
    if (size == copy->size && !memcmp(copy->records, live->records, size))
        return;
    uint32_t at = 0;
    for (uint32_t step; (step = record_step(copy->records + at, size - at, 0).size); at += step)
        if (memcmp(copy->records + at, live->records + at, step) != 0)
            break;
    copy->size = at;
}

/* Moves the piece into the snapshot's own memory, at `*used`. */
static void copy_piece(struct pool_snapshot *snapshot, size_t *used, struct pool_piece *piece)
{
    struct pool_piece live = *piece;
    size_t start = (size_t)(live.records - (const uint8_t *)live.segment);
    uint8_t *copy = (uint8_t *)snapshot->copies.bytes + *used;
    memcpy(copy, live.segment, start + live.size);
    *used += roundup(start + live.size, 8);
    piece->segment = (const void *)copy;
    piece->records = copy + start;
    if (!live.finished)
        keep_what_stayed(piece, &live);
}

static bool pin(struct pool_snapshot *snapshot, struct pool_chunk *chunk, uint64_t since)
{
    uint32_t state = atomic_load(&chunk->state);
    if (state <= CHUNK_LIVE || chunk->sealed_ticks < since ||
        !scratch_reserve(&snapshot->pinned, (snapshot->pinned_count + 1) * sizeof(void *)))
        return false;
    ((struct pool_chunk **)snapshot->pinned.bytes)[snapshot->pinned_count++] = chunk;
    /* A thread that takes a chunk marks it as claimed, and then looks at its pins. */
    chunk->pins++;
    return atomic_load(&chunk->state) > CHUNK_LIVE;
}

/* Returns 0, -ENOMEM, or -EAGAIN if the chunk was reused meanwhile. */
static int add_chunk(const struct pool *pool, const struct pool_chunk *chunk, uint64_t since,
                     bool still, struct pool_snapshot *snapshot, size_t *used)
{
    uint32_t generation = atomic_load(&chunk->generation), state = atomic_load(&chunk->state);
    /* It may have been reused since the snapshot read the pool's count. */
    uint64_t missed =
        chunk->overwritten_total > snapshot->overwritten_before ? chunk->overwritten_calls : 0;
    if (state < CHUNK_LIVE)
        snapshot->overwritten_calls += missed;
    if (state < CHUNK_LIVE || (state != CHUNK_LIVE && chunk->sealed_ticks < since))
        return 0;
    size_t count = snapshot->count, used_before = *used;
    struct pool_walk walk = pool_walk_start(pool, chunk);
    for (struct pool_piece piece; pool_walk_next(&walk, &piece);) {
        if (!scratch_reserve(&snapshot->list, (count + 1) * sizeof piece))
            return -ENOMEM;
        if (!still || !piece.finished)
            copy_piece(snapshot, used, &piece);
        piece.is_last = piece.segment->thread.serial == chunk->owner &&
                        pool_owner_of(pool, chunk)->newest_number == chunk_as_newest(chunk);
        snapshot->pieces = snapshot->list.bytes;
        snapshot->pieces[count++] = piece;
    }
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load(&chunk->generation) != generation) {
        *used = used_before;
        return -EAGAIN;
    }
    snapshot->count = count;
    snapshot->overwritten_calls += missed;
    return 0;
}

static uint64_t order_of(const struct pool_piece *piece)
{
    return (uint64_t)piece->segment->thread.serial << 32 | piece->segment->sequence;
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

/* How many chunks from the hand on have to stay free to take. */
static uint32_t count_unpinned(const struct pool *pool, uint64_t hand, uint32_t count,
                               uint32_t demand)
{
    uint32_t wanted = MAX(pool->shape.chunk_count / UNPINNED_SHARE, MAX(demand, UNPINNED_LEAST)),
             i = 0;
    for (uint32_t spare = pool->shape.chunk_count - count; i < count && spare < wanted; i++)
        spare += atomic_load(&pool->header->chunks[(hand + i) % count].state) > CHUNK_LIVE;
    return i;
}

int pool_snapshot(const struct pool *pool, uint64_t since, enum snapshot_way way, uint32_t demand,
                  struct pool_snapshot *snapshot)
{
    struct pool_header *header = pool->header;
    *snapshot = (struct pool_snapshot){0};
    /* One more than the count says: a thread takes a chunk before it counts it. */
    uint32_t count =
        (uint32_t)MIN(atomic_load(&header->chunks_used) + 1ULL, pool->shape.chunk_count);
    size_t most = (size_t)count * pool->shape.chunk_size, used = 0;
    if (!scratch_reserve(&snapshot->copies, most) || !snapshot->copies.bytes)
        return -ENOMEM;
    if (way != SNAPSHOT_STILL)
        madvise(snapshot->copies.bytes, most, MADV_HUGEPAGE);

    /* From the oldest on, ahead of the threads that overwrite them. */
    snapshot->overwritten_calls = snapshot->overwritten_before = header->overwritten_calls;
    snapshot->overwritten_until = header->overwritten_until;
    uint64_t hand = header->hand;
    uint32_t copied = way == SNAPSHOT_PIN ? count_unpinned(pool, hand, count, demand) : 0;
    for (uint32_t step = 0; step < count; step++) {
        /* Pinning is quick, and comes first. */
        uint32_t i = (copied + step) % count;
        struct pool_chunk *chunk = &header->chunks[(hand + i) % count];
        bool still = way == SNAPSHOT_STILL ||
                     (way == SNAPSHOT_PIN && i >= copied && pin(snapshot, chunk, since));
        int error = -EAGAIN;
        for (int tries = 0; error == -EAGAIN && tries < COPY_TRIES; tries++)
            error = add_chunk(pool, chunk, since, still, snapshot, &used);
        if (error == -ENOMEM) {
            pool_snapshot_free(snapshot);
            return error;
        }
    }
    sort_pieces(snapshot->pieces, snapshot->count);
    return 0;
}

void pool_snapshot_free(struct pool_snapshot *snapshot)
{
    while (snapshot->pinned_count)
        ((struct pool_chunk **)snapshot->pinned.bytes)[--snapshot->pinned_count]->pins--;
    scratch_free(&snapshot->pinned);
    scratch_free(&snapshot->list);
    scratch_free(&snapshot->copies);
}
