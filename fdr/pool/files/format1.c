#include "fdr/pool/files/format1.h"

#include "fdr/base/sparse.h"
#include "fdr/pool/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { OWNERS = 4096, CLOCK_SET = 2, STATE_LIVE = 2 };

struct chunk1 {
    uint32_t state, generation, pins, owner, owner_slot, number, pid, claimed_after;
    uint64_t offset, stamp, sealed_ticks, overwritten_calls, overwritten_total;
};

struct header1 {
    char magic[8];
    uint32_t version, closed;
    uint64_t token;
    struct pool_shape shape;
    uint32_t clock_state;
    uint64_t creator;
    struct fdr_clock_block clock_origin;
    uint64_t ticks_per_second, arena_end, backed, sized, newest_block;
    char of_no_use_now[184];
    uint64_t lost_calls, lost_events, overwritten_calls, overwritten_until;
    char of_no_use_either[25608];
    struct {
        uint64_t newest, hold_since;
    } owners[OWNERS];
    struct chunk1 chunks[];
};

_Static_assert(offsetof(struct header1, lost_calls) == 312 && sizeof(struct header1) == 91488,
               "format 1 fixes these");

static void convert(struct pool *pool, const struct header1 *old)
{
    struct pool_header *header = pool->header;
    if (old->clock_state == CLOCK_SET)
        pool_set_clock(pool, (struct fdr_clock){old->clock_origin, old->ticks_per_second, 0});
    header->arena.end = pool->limit;
    header->blocks.newest = old->newest_block;
    header->chunks.used = pool->shape.chunk_count;
    header->chunks.lost_calls = old->lost_calls;
    header->chunks.lost_events = old->lost_events;
    header->chunks.overwritten_until = old->overwritten_until;
    header->table->reuse = (union chunk_reuse){.overwritten_calls = old->overwritten_calls}.word;
    for (uint32_t i = 0; i < pool->shape.chunk_count; i++) {
        const struct chunk1 *from = &old->chunks[i];
        struct pool_chunk *chunk = &header->table[i];
        uint64_t newest = old->owners[from->owner_slot % OWNERS].newest;
        chunk->status = (union chunk_status){.state = CHUNK_HELD}.word;
        chunk->filled = from->state >= STATE_LIVE;
        chunk->offset = from->offset;
        chunk->track = from->owner;
        chunk->number = from->number;
        chunk->share = from->owner_slot % POOL_SHARES;
        if (newest >> 32 == from->owner)
            header->eviction.shares[chunk->share].newest = newest;
    }
}

int pool_open_format1(struct pool *pool, int fd)
{
    struct stat file;
    if (fstat(fd, &file))
        return -errno;
    uint64_t size = (uint64_t)file.st_size;
    if (size < sizeof(struct header1))
        return -EBADMSG;
    struct header1 *old = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (old == MAP_FAILED)
        return -errno;
    struct pool_shape shape = old->shape;
    uint64_t header_size = sizeof *pool->header + shape.chunk_count * sizeof(struct pool_chunk);
    bool is_sound = !memcmp(old->magic, POOL_MAGIC, sizeof old->magic) && old->version == 1 &&
                    shape.chunk_size >= POOL_CHUNK_MIN && shape.chunk_size <= POOL_CHUNK_MAX &&
                    shape.chunk_count && header_size <= UINT32_MAX &&
                    sizeof *old + shape.chunk_count * sizeof(struct chunk1) <= size;
    void *header = is_sound ? sparse_map(header_size, SPARSE_ZEROS) : MAP_FAILED;
    if (header == MAP_FAILED) {
        munmap(old, size);
        return is_sound ? -ENOMEM : -EBADMSG;
    }
    shape.arena_start = (uint32_t)header_size;
    shape.capacity = size;
    *pool = (struct pool){header, (uint8_t *)old, shape, size, 0, NULL};
    convert(pool, old);
    return 0;
}
