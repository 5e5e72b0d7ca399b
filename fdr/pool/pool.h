/* The shared memory that the processes of a recording write to. It outlives them, so draining,
 * snapshots and recovery need no help from the traced program. Async-signal-safe. */
#ifndef FDR_POOL_POOL_H
#define FDR_POOL_POOL_H

#include "fdr/pool/layout.h"

/* One process's handle. All but `header` and `bytes` is private, and so can be trusted. */
struct pool {
    struct pool_header *header;
    uint8_t *bytes; /* What offsets count from. The header, but for a ring of an earlier format. */
    struct pool_shape shape;
    _Atomic uint64_t limit; /* No offset beyond this is followed. */
    uint32_t image;         /* This process's, once it is a member. */
    /* Has the file's first `size` bytes reserved, and `arena.backed` raised. May be NULL. */
    bool (*grow)(struct pool *pool, uint64_t size);
};

/* `ring_size` 0 keeps everything. */
struct pool_shape pool_shape_for(uint64_t ring_size, uint32_t flags);
/* The same, with larger chunks if that leaves enough of them for many threads. */
struct pool_shape pool_shape_with_chunks(uint64_t ring_size, uint32_t flags, uint64_t wanted_size);

static inline uint64_t pool_ring_size(struct pool_shape shape)
{
    return shape.flags & POOL_WRAPS ? (uint64_t)shape.chunk_count * shape.chunk_size : 0;
}

/* These return 0 or -errno. None keeps the descriptor. */

/* Makes a pool in an empty file, of which `backed` bytes are reserved. */
int pool_create(struct pool *pool, struct pool_shape shape, int fd, uint64_t backed);
/* Makes one that no disk is behind, and returns its descriptor. Under a limit on the size of
 * files it is as large as that allows. */
#define POOL_MEMORY_NAME "luge-pool"
int pool_create_in_memory(struct pool *pool, struct pool_shape shape);
/* Maps an existing pool, to write if `fd` allows that. Its contents may be anything; -EBADMSG if
 * they are no pool. `limit` is the size of the file. */
int pool_open(struct pool *pool, int fd);

/* Put private zeros in the place of the arena and of the header, so that nothing that this process
 * still writes reaches the pool. With `keeps_addresses`, those of the used chunks stay mapped, for
 * threads that are in the middle of an event. */
void pool_discard_arena(struct pool *pool, bool keeps_addresses);
void pool_discard_header(struct pool *pool);
void pool_unmap(struct pool *pool);

/* The offset of `size` fresh bytes, or 0. */
uint64_t pool_allocate(struct pool *pool, uint64_t size);

/* Maps bytes that are about to be written, in one call instead of a fault for every page. False if
 * writing them would raise SIGBUS. */
bool pool_populate(void *bytes, size_t size);

/* The address of these bytes, or NULL if they are not all in the pool. */
void *pool_at(const struct pool *pool, uint64_t offset, uint64_t size);

static inline uint32_t pool_chunks_used(const struct pool *pool)
{
    /* One more than the count says: a thread takes a chunk before it counts it. */
    uint64_t used = atomic_load(&pool->header->chunks.used) + 1ULL;
    return used < pool->shape.chunk_count ? (uint32_t)used : pool->shape.chunk_count;
}

#define FOR_EACH_CHUNK(chunk, pool)                                           \
    for (struct pool_chunk * (chunk) = (pool)->header->table,                 \
                             *chunks_end_ = (chunk) + pool_chunks_used(pool); \
         (chunk) < chunks_end_; (chunk)++)

static inline union chunk_status chunk_status(const struct pool_chunk *chunk)
{
    return (union chunk_status){atomic_load(&chunk->status)};
}

static inline union chunk_reuse chunk_reuse(const struct pool_chunk *chunk)
{
    return (union chunk_reuse){atomic_load(&chunk->reuse)};
}

/* Whether it holds segments of this generation. */
static inline bool chunk_is_filled(const struct pool_chunk *chunk, union chunk_reuse reuse)
{
    return atomic_load(&chunk->filled) == reuse.generation + 1U;
}

#endif
