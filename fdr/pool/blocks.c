#include "fdr/pool/blocks.h"

#include "fdr/base/hash.h"
#include "fdr/base/relaxed.h"

#include <sys/param.h>

enum { NEIGHBOURS = 32 };

struct block_view pool_block_at(const struct pool *pool, uint64_t offset)
{
    const volatile struct pool_block *shared = pool_at(pool, offset, sizeof *shared);
    if (!shared)
        return (struct block_view){0};
    struct block_view view = {(const uint8_t *)shared->payload, shared->type, shared->size, offset,
                              shared->older};
    return pool_at(pool, offset, sizeof *shared + view.size) ? view : (struct block_view){0};
}

struct block_view pool_first_block(const struct pool *pool)
{
    return pool_block_at(pool, pool->shape.arena_start + sizeof(uint64_t));
}

static _Atomic uint64_t *known_place(const struct pool *pool, uint64_t key, uint64_t neighbour)
{
    return &pool->header->blocks.known[(key / 2 + neighbour) % POOL_KNOWN_BLOCKS];
}

/* A block's key stands just before it. */
struct block_view pool_find_block(const struct pool *pool, uint64_t key)
{
    uint64_t offset;
    for (uint64_t i = 0; i < NEIGHBOURS && (offset = *known_place(pool, key, i)); i++) {
        const uint64_t *found = pool_at(pool, offset - sizeof key, sizeof key);
        if (found && *found == key)
            return pool_block_at(pool, offset);
    }
    return (struct block_view){0};
}

uint64_t pool_add_block(struct pool *pool, uint32_t type, uint64_t key, const struct iovec *parts,
                        size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    uint64_t whole = sizeof key + sizeof(struct pool_block) + size;
    uint64_t start = size <= UINT32_MAX ? pool_allocate(pool, whole) : 0;
    uint64_t *bytes = pool_at(pool, start, whole), offset = start + sizeof key;
    if (!bytes)
        return 0;
    if (size > POOL_CHUNK_MAX)
        pool_populate(bytes, whole);
    *bytes = key;
    struct pool_block *block = (void *)(bytes + 1);
    *block = (struct pool_block){pool_newest_block(pool), type, (uint32_t)size};
    uint8_t *at = block->payload;
    for (size_t i = 0; i < count; i++)
        if (parts[i].iov_len)
            at = mempcpy(at, parts[i].iov_base, parts[i].iov_len);
    /* Publishes the block to pool_newest_block(). */
    while (!atomic_compare_exchange_weak(&pool->header->blocks.newest, &block->older, offset))
        continue;
    for (uint64_t i = 0; key && i < NEIGHBOURS; i++)
        if (atomic_compare_exchange_strong(known_place(pool, key, i), &(uint64_t){0}, offset))
            break;
    return offset;
}

bool pool_add_text_block(struct pool *pool, uint32_t type, const void *head, size_t head_size,
                         const char *text)
{
    const struct iovec parts[] = {{(void *)head, head_size}, {(void *)text, strlen(text)}};
    uint64_t key = hash_bytes(hash_bytes(type, head, head_size), text, parts[1].iov_len) | 1;
    return pool_find_block(pool, key).payload || pool_add_block(pool, type, key, parts, 2);
}

struct block_walk block_walk_start(const struct pool *pool)
{
    uint64_t newest = pool_newest_block(pool), used = pool->header->arena.end;
    return (struct block_walk){pool, MIN(used, PEEK(pool->limit)), {.older = newest}};
}

bool block_walk_next(struct block_walk *walk)
{
    walk->block = pool_block_at(walk->pool, walk->block.older);
    /* Blocks that outweigh the pool are a damaged list that runs in a circle. */
    uint64_t size = sizeof(struct pool_block) + walk->block.size;
    if (!walk->block.payload || size > walk->bytes_left)
        return false;
    walk->bytes_left -= size;
    return true;
}
