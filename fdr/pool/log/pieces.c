#include "fdr/pool/log/pieces.h"

#include <errno.h>
#include <string.h>

void write_new_blocks(struct fdr_writer *writer, const struct pool *pool, uint64_t *written)
{
    struct scratch list = {0};
    uint64_t newest = pool_newest_block(pool), count = 0, bytes = 0;
    const struct pool_block *block;
    for (uint64_t at = newest; at != *written && (block = pool_block_at(pool, at));
         at = block->older) {
        /* Blocks that outweigh the pool are a damaged list that runs in a circle. */
        if ((bytes += sizeof *block + block->size) > pool->shape.capacity)
            break;
        if (!scratch_reserve(&list, (count + 1) * sizeof at)) {
            writer->error = -ENOMEM;
            break;
        }
        ((uint64_t *)list.bytes)[count++] = at;
    }
    while (count--)
        if ((block = pool_block_at(pool, ((uint64_t *)list.bytes)[count])))
            fdr_write_block(writer, block->type, block->payload, block->size);
    scratch_free(&list);
    *written = newest;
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
    fdr_write_copy(writer, &event, sizeof event);
    fdr_write_copy(writer, "", 1);
}

uint64_t piece_first_ticks(const struct pool_piece *piece)
{
    return record_step(piece->records, piece->size, piece->ticks).ticks;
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
    struct fdr_tsc_wrap note = fdr_note(first->ticks, FDR_NOTE_CARRIED, carried_count);
    fdr_write_copy(writer, &note, sizeof note);
    for (uint32_t i = 0; i < carried_count; i++) {
        struct fdr_function entry = fdr_function(carried[i], FDR_ENTER, 0);
        fdr_write_copy(writer, &entry, sizeof entry);
    }
}

void write_piece(struct fdr_writer *writer, const struct pool_piece *piece)
{
    const struct pool_segment *segment = piece->segment;
    if (!piece->size)
        return;
    fdr_write_thread(writer, &segment->thread, piece->ticks, segment->cpu);
    struct fdr_tsc_wrap note = fdr_note(piece->ticks, FDR_NOTE_SEGMENT, piece->size);
    fdr_write_copy(writer, &note, sizeof note);
    fdr_write_records(writer, piece->records, piece->size);
}

int write_pool_end(struct fdr_writer *writer, const struct pool *pool, struct log_totals *totals)
{
    totals->summary.lost_calls = pool->header->lost_calls;
    totals->summary.lost_events = pool->header->lost_events;
    int error = fdr_write_finish(writer, &totals->summary);
    totals->bytes = writer->queued.size;
    return error;
}
