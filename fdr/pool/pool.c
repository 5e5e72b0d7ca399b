#include "fdr/base/sparse.h"
#include "fdr/pool/private.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 4096, RING_CHUNKS = 2048, DRAINED_CHUNK_SIZE = 64 << 10, DRAINED_CHUNKS = 8192 };
enum { FEWEST_CHUNKS = 64, ENDLESS_CHUNKS = 1 << 18, CLOCK_PATIENCE = 100000 };
enum { CLOCK_UNSET, CLOCK_BEING_SET, CLOCK_SET };

#define BLOCK_ROOM (1ULL << 30)

static uint32_t arena_start(uint32_t chunk_count)
{
    return (uint32_t)roundup(sizeof(struct pool_header) + chunk_count * sizeof(struct pool_chunk),
                             PAGE);
}

struct pool_shape pool_shape_for(uint64_t ring_size, uint32_t flags)
{
    return pool_shape_with_chunks(ring_size, flags, 0);
}

struct pool_shape pool_shape_with_chunks(uint64_t ring_size, uint32_t flags, uint64_t wanted_size)
{
    struct pool_shape shape = {flags, DRAINED_CHUNK_SIZE,
                               flags & POOL_DRAINED ? DRAINED_CHUNKS : ENDLESS_CHUNKS, 0, 0};
    if (ring_size) {
        shape.flags |= POOL_WRAPS;
        shape.chunk_size = POOL_CHUNK_MIN;
        while (shape.chunk_size < POOL_CHUNK_MAX &&
               ring_size / shape.chunk_size / 2 >=
                   (shape.chunk_size < wanted_size ? FEWEST_CHUNKS : RING_CHUNKS))
            shape.chunk_size *= 2;
        shape.chunk_count = (uint32_t)MAX(ring_size / shape.chunk_size, 2);
    }
    /* Under a limit on address space or data, most of it is the program's. */
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    uint64_t share = MIN(space.rlim_cur, data.rlim_cur) / 16;
    if (!ring_size)
        shape.chunk_count = (uint32_t)MAX(MIN(shape.chunk_count, share / shape.chunk_size), 2);
    shape.arena_start = arena_start(shape.chunk_count);
    shape.capacity = shape.arena_start + (uint64_t)shape.chunk_count * shape.chunk_size +
                     roundup(MIN(BLOCK_ROOM, share), PAGE);
    return shape;
}

int pool_adopt(struct pool *pool, struct pool_shape shape, void *memory)
{
    if (memory == MAP_FAILED)
        return -errno;
    /* The program's core dump stays as it would be untraced. */
    madvise(memory, shape.capacity, MADV_DONTDUMP);
    *pool = (struct pool){.header = memory, .shape = shape};
    return 0;
}

int pool_format(struct pool *pool, struct pool_shape shape, void *memory, uint64_t backed)
{
    int error = pool_adopt(pool, shape, memory);
    if (error)
        return error;
    struct pool_header *header = memory;
    header->version = POOL_VERSION;
    header->shape = shape;
    header->arena_end = shape.arena_start;
    header->backed = backed;
    header->stalled_round = UINT32_MAX;
    /* Last, so that a process that is killed before leaves a blank file and not a damaged one. */
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(header->magic, POOL_MAGIC, sizeof header->magic);
    return 0;
}

int pool_create_in_memory(struct pool *pool, struct pool_shape shape)
{
    int error = pool_format(pool, shape, sparse_map(shape.capacity, SPARSE_ZEROS), shape.capacity);
    /* A child has no use for it, and copying its page tables would slow fork(). */
    if (!error)
        madvise(pool->header, shape.capacity, MADV_WIPEONFORK);
    return error;
}

bool pool_is_sound(const struct pool_header *header, uint64_t size)
{
    const struct pool_shape *shape = &header->shape;
    return size >= sizeof *header && !memcmp(header->magic, POOL_MAGIC, sizeof header->magic) &&
           header->version == POOL_VERSION && shape->chunk_size >= POOL_CHUNK_MIN &&
           shape->chunk_size <= POOL_CHUNK_MAX && shape->chunk_count &&
           sizeof *header + shape->chunk_count * sizeof(struct pool_chunk) <= size;
}

void pool_discard(struct pool *pool, bool keeps_chunks)
{
    /* This is 0 in a pool that has been wiped already. */
    uint64_t used = keeps_chunks ? pool->header->arena_end : pool->shape.arena_start;
    uint64_t kept = roundup(used, (uint64_t)getpagesize());
    if (kept && kept < pool->shape.capacity) {
        munmap((char *)pool->header + kept, pool->shape.capacity - kept);
        pool->shape.capacity = kept;
    }
    size_t size = pool->shape.capacity;
    void *zeros = sparse_map(size, SPARSE_ZEROS);
    if (zeros != MAP_FAILED &&
        mremap(zeros, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pool->header) == MAP_FAILED)
        munmap(zeros, size);
}

void pool_unmap(struct pool *pool)
{
    munmap(pool->header, pool->shape.capacity);
    pool->header = NULL;
}

struct fdr_clock pool_start_clock(struct pool *pool)
{
    struct pool_header *header = pool->header;
    if (atomic_load(&header->clock_state) == CLOCK_SET)
        return pool_clock(pool);
    struct fdr_clock clock = fdr_clock_start();
    uint32_t unset = CLOCK_UNSET;
    bool first = atomic_compare_exchange_strong(&header->clock_state, &unset, CLOCK_BEING_SET);
    /* The one that is setting it may have been killed. */
    for (int i = 0; !first && i < CLOCK_PATIENCE; i++, sched_yield())
        if (atomic_load(&header->clock_state) == CLOCK_SET)
            return pool_clock(pool);
    pool_set_clock(pool, clock);
    return clock;
}

void pool_set_clock(struct pool *pool, struct fdr_clock clock)
{
    pool->header->clock_origin = clock.origin;
    pool->header->ticks_per_second = clock.ticks_per_second;
    atomic_store(&pool->header->clock_state, CLOCK_SET);
}

struct fdr_clock pool_clock(const struct pool *pool)
{
    if (atomic_load(&pool->header->clock_state) != CLOCK_SET)
        return (struct fdr_clock){0};
    return (struct fdr_clock){pool->header->clock_origin, pool->header->ticks_per_second};
}

uint64_t pool_allocate(struct pool *pool, uint64_t size)
{
    /* Chunks get whole cache lines, so that threads share none. */
    uint64_t alignment = size >= POOL_CHUNK_MIN ? 128 : 8;
    uint64_t start, end = atomic_load(&pool->header->arena_end);
    do {
        start = roundup(end, alignment);
        if (!pool_at(pool, start, size) || !pool_grow_file(pool, start, start + size))
            return 0;
    } while (!atomic_compare_exchange_weak(&pool->header->arena_end, &end, start + size));
    return start;
}

bool pool_populate(void *bytes, size_t size)
{
    size_t misalignment = (uintptr_t)bytes % (size_t)getpagesize();
    return !madvise((char *)bytes - misalignment, size + misalignment, MADV_POPULATE_WRITE) ||
           errno != EFAULT;
}

void *pool_at(const struct pool *pool, uint64_t offset, uint64_t size)
{
    bool inside = offset >= sizeof(struct pool_header) && offset % 8 == 0 &&
                  offset <= pool->shape.capacity && size <= pool->shape.capacity - offset;
    return inside ? (char *)pool->header + offset : NULL;
}

bool pool_add_block(struct pool *pool, uint32_t type, const struct iovec *parts, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    uint64_t offset = size < BLOCK_ROOM ? pool_allocate(pool, sizeof(struct pool_block) + size) : 0;
    struct pool_block *block = pool_at(pool, offset, sizeof *block + size);
    if (!block)
        return false;
    if (size > POOL_CHUNK_MAX)
        pool_populate(block, size);
    *block = (struct pool_block){pool_newest_block(pool), type, (uint32_t)size};
    uint8_t *at = block->payload;
    for (size_t i = 0; i < count; i++)
        if (parts[i].iov_len)
            at = mempcpy(at, parts[i].iov_base, parts[i].iov_len);
    /* Publishes the block to pool_newest_block(). */
    while (!atomic_compare_exchange_weak(&pool->header->newest_block, &block->older, offset))
        continue;
    return true;
}

bool pool_add_text_block(struct pool *pool, uint32_t type, const void *head, size_t head_size,
                         const char *text)
{
    const struct iovec parts[] = {{(void *)head, head_size}, {(void *)text, strlen(text)}};
    return pool_add_block(pool, type, parts, 2);
}

const struct pool_block *pool_block_at(const struct pool *pool, uint64_t offset)
{
    const struct pool_block *block = pool_at(pool, offset, sizeof *block);
    return block && pool_at(pool, offset, sizeof *block + block->size) ? block : NULL;
}
