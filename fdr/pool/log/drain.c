#include "fdr/pool/log/drain.h"

#include "fdr/base/futex.h"
#include "fdr/base/hash.h"
#include "fdr/base/output.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/chunks.h"
#include "fdr/pool/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { GROUP_BYTES = 1 << 20, ROOM_STEP = 16 << 20, ENDING_BYTES = 1024 };
/* The newest calls get this part of the room that there is, up to this size. */
enum { TAIL_PART = 4, TAIL_MAX = 64 << 20 };

struct sealed {
    uint64_t stamp;
    struct pool_chunk *chunk;
    union chunk_status status;
};

void drain_start(struct drain *drain, struct pool *pool, int fd)
{
    memset(drain, 0, offsetof(struct drain, out.writer.stage));
    drain->pool = pool;
    drain->fd = fd;
}

/* The earliest record so far is the earliest for good: later threads start later. */
static uint64_t find_origin(const struct pool *pool)
{
    uint64_t origin = UINT64_MAX;
    FOR_EACH_CHUNK(chunk, pool) {
        struct pool_walk walk = pool_walk_start(pool, chunk);
        struct pool_piece piece;
        if (pool_walk_next(&walk, &piece))
            origin = MIN(origin, piece.listed ? piece.ticks : piece_first_ticks(&piece));
    }
    return origin;
}

/* How large the log may get. */
static uint64_t size_limit(const struct drain *drain)
{
    const struct fdr_writer *writer = &drain->out.writer;
    uint64_t room = output_room(drain->fd);
    return MIN(writer->written.size + MIN(room, INT64_MAX), writer->size_limit);
}

/* From now on pieces go to the tail, whose room is taken before others can. */
static void stop_growing(struct drain *drain, int error)
{
    uint64_t size = drain->out.writer.queued.size, limit = size_limit(drain);
    drain->stopped_by = error;
    drain->tail.room = MIN(limit - MIN(size, limit), TAIL_MAX);
    fallocate(drain->fd, FALLOC_FL_KEEP_SIZE, (off_t)size, (off_t)drain->tail.room + ENDING_BYTES);
}

static bool has_room(struct drain *drain, uint64_t size)
{
    uint64_t end = drain->out.writer.queued.size + size + PIECE_OVERHEAD;
    if (!drain->stopped_by && end > drain->room_until) {
        uint64_t limit = size_limit(drain);
        drain->room_until = MIN(limit - MIN(limit / TAIL_PART, TAIL_MAX), end + ROOM_STEP);
        if (end > drain->room_until)
            stop_growing(drain, limit == drain->out.writer.size_limit ? -EFBIG : -ENOSPC);
    }
    return !drain->stopped_by;
}

/* Flushes; a failure takes the log back to `before`. */
static bool commit(struct drain *drain, struct write_position before)
{
    struct fdr_writer *writer = &drain->out.writer;
    fdr_write_flush(writer);
    int error = writer->error;
    if (!error)
        return true;
    fdr_write_roll_back(writer, before);
    /* What the log says of processes and threads may have gone with it. */
    scratch_free(&drain->out.processes);
    if (!drain->stopped_by)
        stop_growing(drain, error);
    return false;
}

/* As by logrotate. A write of ours that came just after that has left zeros in front. */
static bool was_truncated(const struct drain *drain)
{
    struct stat file;
    uint16_t version = 0;
    return drain->out.writer.written.size && !fstat(drain->fd, &file) && S_ISREG(file.st_mode) &&
           ((uint64_t)file.st_size != drain->out.writer.written.size ||
            pread(drain->fd, &version, sizeof version, 0) != sizeof version ||
            version != FDR_VERSION);
}

static void begin_anew(struct drain *drain)
{
    tail_flush(&drain->tail, NULL, NULL);
    struct fdr_summary_block *summary = &drain->totals.summary;
    summary->overwritten_calls += drain->totals.calls;
    drain->totals = (struct log_totals){.summary = *summary};
    drain->started = false;
    drain->stopped_by = ftruncate(drain->fd, 0) ? -errno : 0;
    drain->origin = drain->room_until = 0;
    drain->was_truncated = true;
    scratch_free(&drain->names);
    pool_writer_free(&drain->out);
}

static void write_blocks(struct drain *drain, bool ending)
{
    struct fdr_writer *writer = &drain->out.writer;
    if (drain->started && was_truncated(drain))
        begin_anew(drain);
    if (!drain->started) {
        struct fdr_clock clock = pool_clock(drain->pool);
        pool_writer_start(&drain->out, drain->fd,
                          clock.ticks_per_second ? clock : fdr_clock_start());
        fdr_write_flush(writer);
        writer->size_limit -= MIN(writer->size_limit, ENDING_BYTES);
        drain->started = true;
    }
    if (drain->stopped_by && !ending)
        return;
    struct write_position before = writer->written;
    uint64_t newest_block = drain->out.newest_block;
    write_new_blocks(&drain->out, drain->pool);
    if (!commit(drain, before))
        drain->out.newest_block = newest_block;
}

static uint64_t name_hash(const struct fdr_thread *thread)
{
    uint64_t halves[2];
    memcpy(halves, thread->name, sizeof halves);
    return (halves[0] * HASH_FACTOR + halves[1]) * 2 + 1;
}

static void write_to_log(struct drain *drain, const struct pool_piece *piece)
{
    struct fdr_writer *writer = &drain->out.writer;
    const struct fdr_thread *thread = &piece->segment->thread;
    if (piece->serial > drain->pool->header->members.last_serial ||
        !scratch_reserve(&drain->names, (piece->serial + 1ULL) * sizeof(uint64_t))) {
        drain->totals.summary.unwritten_calls += piece->calls;
        return;
    }
    uint64_t *name = (uint64_t *)drain->names.bytes + piece->serial;
    if (!*name && !piece->size)
        return;
    write_process(&drain->out, piece->segment);
    if (*name != name_hash(thread))
        write_thread_name(writer, thread);
    if (!*name) {
        if (!drain->origin)
            drain->origin = find_origin(drain->pool);
        /* A track's first piece has open calls only in a log that has begun anew. */
        write_thread_start(writer, piece, drain->origin, piece->segment->open_ids, piece->listed);
        count_track(&drain->totals, thread);
    }
    *name = name_hash(thread);
    write_piece(writer, piece);
    drain->totals.calls += piece->calls;
}

static uint32_t *drained_as(const struct drain *drain, const struct pool_chunk *chunk)
{
    return (uint32_t *)drain->drained.bytes + (chunk - drain->pool->header->table);
}

/* A process that is taking a drained chunk, or was killed just then, has left it as it was. */
static struct pool_walk walk_if_new(const struct drain *drain, const struct pool_chunk *chunk)
{
    return *drained_as(drain, chunk) == chunk->filled ? (struct pool_walk){0}
                                                      : pool_walk_start(drain->pool, chunk);
}

static void hand_over(struct drain *drain, const struct pool_chunk *chunk, bool is_sealed)
{
    struct pool_walk walk = walk_if_new(drain, chunk);
    for (struct pool_piece piece; pool_walk_next(&walk, &piece);)
        drain->take(&piece, is_sealed);
}

static void write_group(struct drain *drain, const struct sealed *group, size_t count)
{
    struct write_position before = drain->out.writer.written;
    uint64_t calls_before = drain->totals.calls;
    /* The second turn is for a group that could not be written. */
    for (bool to_log = has_room(drain, count * drain->pool->shape.chunk_size);; to_log = false) {
        for (size_t i = 0; i < count; i++) {
            struct pool_walk walk = walk_if_new(drain, group[i].chunk);
            for (struct pool_piece piece; pool_walk_next(&walk, &piece);) {
                if (to_log)
                    write_to_log(drain, &piece);
                else
                    tail_add(&drain->tail, &piece);
            }
        }
        if (!to_log || commit(drain, before))
            return;
        drain->totals.calls = calls_before;
    }
}

static int by_stamp(const void *left, const void *right)
{
    const struct sealed *a = left, *b = right;
    return (a->stamp > b->stamp) - (a->stamp < b->stamp);
}

/* A chunk sealed during the scan waits for the next one: its track's chunk before it may lie behind
 * us. At the end every chunk counts, each track's held one last. */
static size_t collect(struct drain *drain, bool ending)
{
    struct chunks_section *chunks = &drain->pool->header->chunks;
    uint64_t last_stamp = chunks->last_stamp;
    size_t most = drain->pool->shape.chunk_count, count = 0;
    if (!scratch_reserve(&drain->batch, most * sizeof(struct sealed)) ||
        !scratch_reserve(&drain->drained, most * sizeof(uint32_t)))
        return 0;
    struct sealed *batch = drain->batch.bytes;
    int32_t backlog = 0, backlog_before = chunks->backlog;
    FOR_EACH_CHUNK(chunk, drain->pool) {
        union chunk_status status = chunk_status(chunk);
        backlog += status.state == CHUNK_SEALED;
        if (status.state == CHUNK_SEALED && (ending || chunk->stamp <= last_stamp))
            batch[count++] = (struct sealed){chunk->stamp, chunk, status};
        else if (status.state == CHUNK_HELD && ending)
            batch[count++] = (struct sealed){UINT64_MAX, chunk, status};
    }
    if (backlog > backlog_before || !backlog)
        atomic_compare_exchange_strong(&chunks->backlog, &backlog_before, backlog);
    qsort(batch, count, sizeof *batch, by_stamp);
    return count;
}

static void free_group(struct drain *drain, const struct sealed *group, size_t count)
{
    struct pool_header *header = drain->pool->header;
    for (const struct sealed *each = group; each < group + count; each++) {
        uint32_t index = (uint32_t)(each->chunk - header->table);
        *drained_as(drain, each->chunk) = each->chunk->filled;
        chunk_change(each->chunk, each->status, CHUNK_DRAINED, each->status.holder);
        header->chunks.backlog--;
        if (index < header->chunks.first_drained)
            header->chunks.first_drained = index;
    }
    header->recorder.round++;
    futex_wake_all(&header->recorder.round);
}

static size_t drain_chunks(struct drain *drain, bool ending)
{
    size_t count = collect(drain, ending);
    const struct sealed *batch = drain->batch.bytes;
    bool has_news = pool_newest_block(drain->pool) != drain->out.newest_block &&
                    pool_clock(drain->pool).ticks_per_second;
    if (count || ending || has_news || (drain->started && was_truncated(drain)))
        write_blocks(drain, ending);
    for (size_t done = 0, size; done < count; done += size) {
        /* Near the limit, a group must not be a large part of the room. */
        uint64_t left = drain->room_until - MIN(drain->room_until, drain->out.writer.queued.size);
        uint64_t bytes = drain->stopped_by ? GROUP_BYTES : MIN(left, GROUP_BYTES);
        size = MIN(count - done, MAX(bytes / drain->pool->shape.chunk_size, 1));
        write_group(drain, batch + done, size);
        if (!ending)
            free_group(drain, batch + done, size);
    }
    return count;
}

size_t drain_round(struct drain *drain)
{
    if (!drain->take)
        return drain_chunks(drain, false);
    size_t count = collect(drain, false);
    const struct sealed *batch = drain->batch.bytes;
    size_t group_size = MAX(GROUP_BYTES / drain->pool->shape.chunk_size, 1);
    for (size_t done = 0; done < count; done += group_size) {
        for (size_t i = done; i < MIN(done + group_size, count); i++)
            hand_over(drain, batch[i].chunk, true);
        free_group(drain, batch + done, MIN(group_size, count - done));
    }
    return count;
}

/* A track seals one chunk before it takes the next. So the round drains all that came before the
 * chunks that were held at its start. */
void drain_peek(struct drain *drain)
{
    struct pool_chunk *table = drain->pool->header->table;
    struct scratch memory = {0};
    uint32_t count = pool_chunks_used(drain->pool);
    if (!scratch_reserve(&memory, (count + 1) * sizeof(uint32_t)))
        return;
    uint32_t *filled = memory.bytes;
    for (uint32_t i = 0; i < count; i++)
        filled[i] = chunk_status(&table[i]).state == CHUNK_HELD ? table[i].filled : 0;
    drain_round(drain);
    for (uint32_t i = 0; i < count && drain->drained.bytes; i++)
        if (filled[i] && filled[i] == table[i].filled)
            hand_over(drain, &table[i], false);
    scratch_free(&memory);
}

static void write_from_tail(void *context, const struct pool_piece *piece)
{
    struct drain *drain = context;
    struct write_position before = drain->out.writer.written;
    uint64_t calls_before = drain->totals.calls;
    /* A piece that follows a missing one could not be read rightly. */
    if (drain->tail.room)
        write_to_log(drain, piece);
    if (drain->tail.room && commit(drain, before))
        return;
    drain->tail.room = 0;
    drain->totals.calls = calls_before;
    drain->totals.summary.unwritten_calls += piece->calls;
}

int drain_finish(struct drain *drain, uint64_t end_ticks, bool died)
{
    struct fdr_writer *writer = &drain->out.writer;
    drain_chunks(drain, true);
    tail_flush(&drain->tail, write_from_tail, drain);
    drain->totals.summary.unwritten_calls += drain->tail.dropped_calls;
    writer->size_limit = output_size_limit();
    if (fdr_clock_refine(&writer->clock))
        drain->totals.summary.end_ticks = end_ticks;
    int error = write_pool_end(&drain->out, drain->pool, died, &drain->totals);
    /* Gives back the room that the tail did not need. */
    if (drain->stopped_by)
        (void)!ftruncate(drain->fd, (off_t)drain->totals.bytes);
    scratch_free(&drain->batch);
    scratch_free(&drain->drained);
    scratch_free(&drain->names);
    pool_writer_free(&drain->out);
    return error;
}
