/* The blocks that describe a pool's records, for every log saved from it. They are never removed,
 * so a tree of processes adds each only once. Async-signal-safe. */
#ifndef FDR_POOL_BLOCKS_H
#define FDR_POOL_BLOCKS_H

#include "fdr/pool/pool.h"

#include <sys/uio.h>

/* The type of a block that only the processes of the recording read. */
enum { POOL_BLOCK_UNWRITTEN };

/* A block as it was when it was looked at. `payload` is NULL if there is none. */
struct block_view {
    const uint8_t *payload;
    uint32_t type, size;
    uint64_t offset, older;
};

struct block_view pool_block_at(const struct pool *pool, uint64_t offset);

struct block_view pool_first_block(const struct pool *pool);

/* Adds a block made of the parts, and returns its offset; 0 if there is no room. A `key` other
 * than 0 lets pool_find_block() find it. */
uint64_t pool_add_block(struct pool *pool, uint32_t type, uint64_t key, const struct iovec *parts,
                        size_t count);

/* It may miss a block, once there are thousands. */
struct block_view pool_find_block(const struct pool *pool, uint64_t key);

/* Adds a block of a head and a text, unless the pool has the same. */
bool pool_add_text_block(struct pool *pool, uint32_t type, const void *head, size_t head_size,
                         const char *text);

static inline uint64_t pool_newest_block(const struct pool *pool)
{
    return atomic_load_explicit(&pool->header->blocks.newest, memory_order_acquire);
}

/* Goes from the newest block to the oldest, also through a list that has been damaged. */
struct block_walk {
    const struct pool *pool;
    uint64_t bytes_left;
    struct block_view block;
};

struct block_walk block_walk_start(const struct pool *pool);
bool block_walk_next(struct block_walk *walk);

#endif
