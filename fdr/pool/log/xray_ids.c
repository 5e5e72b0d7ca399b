#include "fdr/pool/log/xray_ids.h"

#include <string.h>

static bool read_load(const struct block_view *block, struct xray_load_block *library)
{
    if (block->type != FDR_BLOCK_LOAD || block->size != sizeof *library)
        return false;
    memcpy(library, block->payload, sizeof *library);
    return true;
}

bool xray_ids_write_load(struct xray_ids *ids, struct fdr_writer *writer,
                         const struct block_view *block)
{
    struct xray_load_block library;
    if (!read_load(block, &library))
        return false;
    ids->are_in_use = true;
    library.load.first_id = library.first_xray_id;
    fdr_write_block(writer, FDR_BLOCK_LOAD, &library.load, sizeof library.load);
    return true;
}

/* A naming's own blocks are newer than its process block, and its parent's are older. */
void xray_ids_choose(struct xray_ids *ids, const struct pool *pool, uint32_t naming)
{
    if (!ids->are_in_use || ids->naming == naming)
        return;
    ids->naming = naming;
    ids->count = 0;
    for (struct block_walk walk = block_walk_start(pool);
         naming && ids->count < XRAY_LOGGED_LIBRARIES && block_walk_next(&walk);) {
        struct fdr_process_block named;
        if (read_load(&walk.block, &ids->libraries[ids->count])) {
            ids->count += ids->libraries[ids->count].load.image == naming;
        } else if (walk.block.type == FDR_BLOCK_PROCESS && walk.block.size >= sizeof named) {
            memcpy(&named, walk.block.payload, sizeof named);
            naming = named.image == naming ? named.forked_from : naming;
        }
    }
}

uint32_t xray_id(const struct xray_ids *ids, uint32_t id)
{
    uint32_t plain = id & ~OPEN_ID_JUMPED;
    for (const struct xray_load_block *each = ids->libraries; each < ids->libraries + ids->count;
         each++)
        if (plain - each->load.first_id < each->function_count)
            return id - each->load.first_id + each->first_xray_id;
    return id;
}

bool xray_ids_change(struct xray_ids *ids, struct pool_piece *piece)
{
    if (!ids->count || !piece->size)
        return true;
    if (!scratch_reserve(&ids->records, piece->size))
        return false;
    uint8_t *copy = memcpy(ids->records.bytes, piece->records, piece->size);
    piece->records = copy;
    struct fdr_record record;
    for (struct pool_piece rest = *piece; piece_take(&rest, &record);) {
        if (record.type != FDR_FUNCTION && !record_jumps(&record))
            continue;
        uint8_t *end = copy + (rest.records - copy);
        struct fdr_function *function = (struct fdr_function *)end - 1;
        uint32_t id = xray_id(ids, record.id);
        if (record.has_jumped)
            ((struct fdr_tsc_wrap *)end - 1)->count = id;
        else
            *function = fdr_function(id, fdr_function_kind(*function), function->delta);
    }
    return true;
}
