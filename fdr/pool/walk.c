#include "fdr/pool/walk.h"

struct pool_walk pool_walk_start(const struct pool *pool, const struct pool_chunk *chunk)
{
    const uint8_t *bytes = chunk_is_filled(chunk, chunk_reuse(chunk))
                               ? pool_at(pool, chunk->offset, pool->shape.chunk_size)
                               : NULL;
    return (struct pool_walk){bytes, bytes ? bytes + pool->shape.chunk_size : NULL};
}

bool pool_walk_next(struct pool_walk *walk, struct pool_piece *piece)
{
    const struct pool_segment *segment = (const void *)walk->at;
    const volatile struct pool_segment *once = segment;
    size_t room = segment ? (size_t)(walk->end - walk->at) : 0;
    if (room < sizeof *segment)
        return false;
    /* First, since a segment that has a next one is finished. */
    uint32_t next = atomic_load_explicit(&segment->next, memory_order_acquire);
    bool finished = atomic_load_explicit(&segment->final, memory_order_acquire);
    uint64_t progress = pool_segment_progress(segment);
    uint32_t records = once->records, end = progress_end(progress), listed = once->listed;
    if (records < sizeof *segment + (uint64_t)listed * sizeof(uint32_t) || end < records ||
        end > room)
        return false;
    *piece = (struct pool_piece){.segment = segment,
                                 .records = walk->at + records,
                                 .ticks = once->start_ticks,
                                 .size = end - records,
                                 .calls = progress_calls(progress),
                                 .depth = once->depth & PROGRESS_DEPTH_MAX,
                                 .listed = listed,
                                 .serial = once->thread.serial,
                                 .sequence = once->sequence,
                                 .finished = finished};
    walk->at = next >= end && next <= room && next % 8 == 0 ? walk->at + next : NULL;
    return true;
}

struct chunk_end pool_chunk_end(const struct pool *pool, const struct pool_chunk *chunk)
{
    struct pool_walk walk = pool_walk_start(pool, chunk);
    const uint8_t *start = walk.at;
    union chunk_tail tail = {chunk->tail};
    if (!start || tail.offset >= pool->shape.chunk_size || tail.offset % 8)
        return (struct chunk_end){0};
    struct chunk_end end = {NULL, tail, tail.calls_before};
    walk.at += tail.offset;
    for (struct pool_piece piece; pool_walk_next(&walk, &piece); end.calls += piece.calls) {
        end.segment = (struct pool_segment *)piece.segment;
        end.tail.offset = (uint32_t)((const uint8_t *)piece.segment - start);
        end.tail.calls_before = end.calls;
    }
    return end;
}

struct call_counts pool_count_calls(const struct pool *pool)
{
    struct call_counts counts = {0};
    FOR_EACH_CHUNK(chunk, pool) {
        counts.overwritten += chunk_reuse(chunk).overwritten_calls;
        counts.kept += pool_chunk_end(pool, chunk).calls;
    }
    return counts;
}

bool piece_take(struct pool_piece *piece, struct fdr_record *record)
{
    record->ticks = piece->ticks;
    size_t size =
        fdr_decode((struct fdr_dialect){FDR_VERSION, true}, piece->records, piece->size, record);
    if (!size || size > piece->size)
        return false;
    piece->calls -= record_enters(record) && piece->calls;
    piece->records += size;
    piece->size -= (uint32_t)size;
    piece->ticks = record->ticks;
    return true;
}
