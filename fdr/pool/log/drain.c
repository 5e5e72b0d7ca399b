#include "fdr/pool/log/drain.h"

#include "fdr/base/futex.h"
#include "fdr/base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { GROUP_BYTES = 1 << 20, ROOM_STEP = 16 << 20, ENDING_BYTES = 1024, PIECE_OVERHEAD = 256 };

struct sealed {
    uint64_t stamp;
    struct pool_chunk *chunk;
};

void drain_start(struct drain *drain, struct pool *pool, int fd)
{
    memset(drain, 0, offsetof(struct drain, writer));
    drain->pool = pool;
    drain->fd = fd;
}

static uint32_t chunks_used(const struct pool *pool)
{
    return (uint32_t)MIN(pool->header->chunks_used + 1ULL, pool->shape.chunk_count);
}

/* The earliest record so far is the earliest for good: later threads start later. */
static uint64_t find_origin(const struct pool *pool)
{
    uint64_t origin = UINT64_MAX;
    for (uint32_t i = 0; i < chunks_used(pool); i++) {
        const struct pool_chunk *chunk = &pool->header->chunks[i];
        struct pool_piece piece;
        if (atomic_load(&chunk->state) < CHUNK_LIVE)
            continue;
        struct pool_walk walk = pool_walk_start(pool, chunk);
        if (pool_walk_next(&walk, &piece))
            origin = MIN(origin, piece_first_ticks(&piece));
    }
    return origin;
}

/* Flushes; a failure takes the log back to `before` and stops the writing for good. */
static bool commit(struct drain *drain, struct write_position before)
{
    fdr_write_flush(&drain->writer);
    if (!drain->writer.error)
        return true;
    drain->stopped_by = drain->writer.error;
    fdr_write_roll_back(&drain->writer, before);
    return false;
}

static void write_blocks(struct drain *drain)
{
    if (drain->stopped_by)
        return;
    if (!drain->started) {
        struct fdr_clock clock = pool_clock(drain->pool);
        fdr_write_start(&drain->writer, drain->fd,
                        clock.ticks_per_second ? clock : fdr_clock_start());
        fdr_write_flush(&drain->writer);
        drain->writer.size_limit -= MIN(drain->writer.size_limit, ENDING_BYTES);
        drain->started = true;
    }
    struct write_position before = drain->writer.written;
    write_new_blocks(&drain->writer, drain->pool, &drain->blocks_written);
    commit(drain, before);
}

static bool has_room(struct drain *drain, uint64_t size)
{
    struct fdr_writer *writer = &drain->writer;
    uint64_t end = writer->queued.size + size + PIECE_OVERHEAD;
    if (!drain->stopped_by && end > drain->room_until) {
        uint64_t room = output_room(drain->fd);
        drain->room_until = MIN(writer->written.size + MIN(room, ROOM_STEP), writer->size_limit);
        if (end > drain->room_until)
            drain->stopped_by = end > writer->size_limit ? -EFBIG : -ENOSPC;
    }
    return !drain->stopped_by;
}

static uint64_t name_hash(const struct fdr_thread *thread)
{
    uint64_t halves[2];
    memcpy(halves, thread->name, sizeof halves);
    return (halves[0] * 0x9e3779b97f4a7c15 + halves[1]) * 2 + 1;
}

static void add_piece(struct drain *drain, const struct pool_piece *piece)
{
    const struct fdr_thread *thread = &piece->segment->thread;
    if (!has_room(drain, piece->size) || thread->serial > drain->pool->header->last_serial ||
        !scratch_reserve(&drain->names, (thread->serial + 1ULL) * sizeof(uint64_t))) {
        drain->totals.summary.unwritten_calls += piece->calls;
        return;
    }
    uint64_t *name = (uint64_t *)drain->names.bytes + thread->serial;
    if (!*name && !piece->size)
        return;
    if (*name != name_hash(thread))
        write_thread_name(&drain->writer, thread);
    if (!*name) {
        if (!drain->origin)
            drain->origin = find_origin(drain->pool);
        write_thread_start(&drain->writer, piece, drain->origin, NULL, 0);
        drain->totals.threads++;
    }
    *name = name_hash(thread);
    write_piece(&drain->writer, piece);
    drain->totals.calls += piece->calls;
}

static void write_group(struct drain *drain, const struct sealed *group, size_t count)
{
    struct write_position before = drain->writer.written;
    uint64_t calls_before = drain->totals.calls;
    for (size_t i = 0; i < count; i++) {
        struct pool_walk walk = pool_walk_start(drain->pool, group[i].chunk);
        for (struct pool_piece piece; pool_walk_next(&walk, &piece);)
            add_piece(drain, &piece);
    }
    if (drain->writer.queued.size != before.size && !commit(drain, before)) {
        drain->totals.summary.unwritten_calls += drain->totals.calls - calls_before;
        drain->totals.calls = calls_before;
    }
}

static int by_stamp(const void *left, const void *right)
{
    const struct sealed *a = left, *b = right;
    return (a->stamp > b->stamp) - (a->stamp < b->stamp);
}

/* A chunk sealed during the scan waits for the next one: its thread's chunk before it may lie
 * behind us. At the end every chunk counts, each thread's live one last. */
static size_t collect(struct drain *drain, bool ending)
{
    struct pool_header *header = drain->pool->header;
    uint64_t last_stamp = atomic_load(&header->last_stamp);
    uint32_t used = chunks_used(drain->pool);
    if (!scratch_reserve(&drain->batch, used * sizeof(struct sealed)))
        return 0;
    struct sealed *batch = drain->batch.bytes;
    size_t count = 0;
    for (struct pool_chunk *chunk = header->chunks; used--; chunk++) {
        uint32_t state = atomic_load(&chunk->state);
        if (state == CHUNK_SEALED && (ending || chunk->stamp <= last_stamp))
            batch[count++] = (struct sealed){chunk->stamp, chunk};
        else if (state == CHUNK_LIVE && ending)
            batch[count++] = (struct sealed){UINT64_MAX, chunk};
    }
    qsort(batch, count, sizeof *batch, by_stamp);
    return count;
}

static void end_round(struct pool_header *header)
{
    header->drain_round++;
    futex_wake_all(&header->drain_round);
}

static size_t drain_chunks(struct drain *drain, bool ending)
{
    struct pool_header *header = drain->pool->header;
    size_t count = collect(drain, ending), most = GROUP_BYTES / drain->pool->shape.chunk_size;
    const struct sealed *batch = drain->batch.bytes;
    bool has_news = pool_newest_block(drain->pool) != drain->blocks_written &&
                    pool_clock(drain->pool).ticks_per_second;
    if (count || ending || has_news)
        write_blocks(drain);
    for (size_t done = 0, size; done < count; done += size) {
        size = MIN(count - done, most);
        write_group(drain, batch + done, size);
        for (size_t i = 0; i < size && !ending; i++) {
            atomic_store(&batch[done + i].chunk->state, CHUNK_DRAINED);
            header->backlog--;
        }
        end_round(header);
    }
    if (!count)
        end_round(header);
    return count;
}

size_t drain_round(struct drain *drain)
{
    return drain_chunks(drain, false);
}

void drain_wait(struct pool *pool, uint64_t ns, const _Atomic bool *ending)
{
    pool->header->recorder_idle = 1;
    if (!*ending)
        futex_wait(&pool->header->recorder_idle, 1, ns);
    pool->header->recorder_idle = 0;
}

int drain_finish(struct drain *drain, uint64_t end_ticks)
{
    drain->pool->header->closed = true;
    drain_chunks(drain, true);
    drain->writer.size_limit = output_size_limit();
    if (fdr_clock_refine(&drain->writer.clock))
        drain->totals.summary.end_ticks = end_ticks;
    scratch_free(&drain->batch);
    scratch_free(&drain->names);
    return write_pool_end(&drain->writer, drain->pool, &drain->totals);
}
