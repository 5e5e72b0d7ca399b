#include "fdr/pool/log/pieces.h"

#include "fdr/pool/blocks.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/naming.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

void pool_writer_start(struct pool_writer *out, int fd, struct fdr_clock clock)
{
    out->newest_block = out->anchor_count = 0;
    out->processes = (struct scratch){0};
    out->xray_ids = (struct xray_ids){0};
    fdr_write_start(&out->writer, fd, clock);
}

void pool_writer_free(struct pool_writer *out)
{
    scratch_free(&out->processes);
    scratch_free(&out->xray_ids.records);
}

static void write_new_anchors(struct pool_writer *out, const struct pool *pool)
{
    uint32_t count = pool->header->clock.anchor_count;
    struct fdr_clock_block anchor;
    for (uint32_t left = MIN(count - out->anchor_count, POOL_ANCHORS); left; left--)
        if (pool_anchor(pool, count - left, &anchor))
            fdr_write_block(&out->writer, FDR_BLOCK_ANCHOR, &anchor, sizeof anchor);
    out->anchor_count = count;
}

void write_new_blocks(struct pool_writer *out, const struct pool *pool)
{
    write_new_anchors(out, pool);
    struct scratch list = {0};
    struct block_walk walk = block_walk_start(pool);
    uint64_t newest = walk.block.older, count = 0;
    while (walk.block.older != out->newest_block && block_walk_next(&walk)) {
        if (!scratch_reserve(&list, (count + 1) * sizeof walk.block)) {
            out->writer.error = -ENOMEM;
            break;
        }
        ((struct block_view *)list.bytes)[count++] = walk.block;
    }
    while (count--) {
        const struct block_view *block = (struct block_view *)list.bytes + count;
        if (block->type != POOL_BLOCK_UNWRITTEN &&
            !xray_ids_write_load(&out->xray_ids, &out->writer, block))
            fdr_write_block(&out->writer, block->type, block->payload, block->size);
    }
    scratch_free(&list);
    out->newest_block = newest;
}

struct written_process {
    uint32_t naming : 31;
    uint32_t lacks_waits : 1;
};

/* A process's later namings have the higher numbers, and include its earlier ones. */
void write_process(struct pool_writer *out, const struct pool_segment *segment)
{
    struct fdr_process_block block = {segment->thread.image, segment->naming, segment->thread.pid};
    if (block.image < POOL_NAMING_LIMIT)
        return;
    size_t index = block.image - POOL_NAMING_LIMIT;
    struct written_process none = {0}, *written = &none;
    if (scratch_reserve(&out->processes, (index + 1) * sizeof *written))
        written = (struct written_process *)out->processes.bytes + index;
    if (segment->lacks_waits && !written->lacks_waits)
        fdr_write_block(&out->writer, FDR_BLOCK_NO_WAITS, &block.image, sizeof block.image);
    written->lacks_waits |= segment->lacks_waits;
    if (written->naming >= block.forked_from)
        return;
    written->naming = block.forked_from;
    fdr_write_block(&out->writer, FDR_BLOCK_PROCESS, &block, sizeof block);
    if (segment->is_nested)
        fdr_write_block(&out->writer, FDR_BLOCK_NESTED, &block.image, sizeof block.image);
}

void write_thread_name(struct fdr_writer *writer, const struct fdr_thread *thread)
{
    struct FDR_PACKED {
        struct fdr_thread_block head;
        char name[THREAD_NAME_SIZE];
    } block = {{thread->serial}, {0}};
    memcpy(block.name, thread->name, sizeof block.name);
    fdr_write_block(writer, FDR_BLOCK_THREAD, &block,
                    sizeof block.head + strnlen(block.name, sizeof block.name));
}

static void write_origin(struct fdr_writer *writer, const struct pool_segment *segment,
                         uint64_t origin)
{
    fdr_write_thread(writer, &segment->thread, origin, segment->cpu);
    struct fdr_event event = {.type = FDR_CUSTOM_EVENT, .size = 1, .payload = FDR_PAYLOAD_ORIGIN};
    fdr_write_records(writer, &event, sizeof event);
    fdr_write_records(writer, "", 1);
}

uint64_t piece_first_ticks(const struct pool_piece *piece)
{
    struct pool_piece rest = *piece;
    piece_take(&rest, &(struct fdr_record){0});
    return rest.ticks;
}

void write_jump_if_any(struct fdr_writer *writer, uint64_t ticks, uint32_t open_id)
{
    struct timed_record jump = {fdr_note(ticks, FDR_NOTE_JUMP, 1),
                                fdr_function(open_id & ~OPEN_ID_JUMPED, FDR_TAIL_EXIT, 0)};
    if (open_id & OPEN_ID_JUMPED)
        fdr_write_records(writer, &jump, sizeof jump);
}

void write_carried(struct fdr_writer *writer, uint64_t ticks, const uint32_t *ids, uint32_t count)
{
    struct fdr_tsc_wrap note = fdr_note(ticks, FDR_NOTE_CARRIED, count);
    if (count)
        fdr_write_records(writer, &note, sizeof note);
    for (uint32_t i = 0; i < count; i++) {
        struct fdr_function entry = fdr_function(ids[i] & ~OPEN_ID_JUMPED, FDR_ENTER, 0);
        fdr_write_records(writer, &entry, sizeof entry);
        write_jump_if_any(writer, ticks, ids[i]);
    }
}

void write_thread_start(struct fdr_writer *writer, const struct pool_piece *first, uint64_t origin,
                        const uint32_t *carried, uint32_t carried_count)
{
    const struct pool_segment *segment = first->segment;
    if ((carried_count ? first->ticks : piece_first_ticks(first)) > origin)
        write_origin(writer, segment, origin);
    if (!carried_count)
        return;
    fdr_write_thread(writer, &segment->thread, first->ticks, segment->cpu);
    write_carried(writer, first->ticks, carried, carried_count);
}

void count_track(struct log_totals *totals, const struct fdr_thread *thread)
{
    enum fdr_track_kind kind = fdr_track_kind(thread->tid);
    totals->threads += kind == FDR_TRACK_THREAD;
    totals->fibers += kind == FDR_TRACK_FIBER;
    totals->lanes += kind == FDR_TRACK_LANE;
}

void write_piece(struct fdr_writer *writer, const struct pool_piece *piece)
{
    const struct pool_segment *segment = piece->segment;
    if (!piece->size)
        return;
    fdr_write_thread(writer, &segment->thread, piece->ticks, segment->cpu);
    fdr_write_records(writer, piece->records, piece->size);
}

int write_pool_end(struct pool_writer *out, const struct pool *pool, bool died,
                   struct log_totals *totals)
{
    struct fdr_writer *writer = &out->writer;
    uint64_t ns = fdr_clock_ns(&writer->clock, ticks_now() - writer->clock.origin.ticks);
    char death = ns / NS_PER_SECOND < FDR_EARLY_DEATH_S ? FDR_DIED_EARLY : FDR_DIED_LATE;
    if (died)
        fdr_write_block(writer, FDR_BLOCK_DEATH, &death, sizeof death);
    totals->summary.lost_calls = pool->header->chunks.lost_calls;
    totals->summary.lost_events = pool->header->chunks.lost_events;
    int error = fdr_write_finish(writer, &totals->summary);
    totals->bytes = writer->queued.size;
    return error;
}
