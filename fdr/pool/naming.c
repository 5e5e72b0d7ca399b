#include "fdr/pool/naming.h"

#include "fdr/base/hash.h"
#include "fdr/pool/blocks.h"

/* Each shared naming is one more that a reader goes through to find a name. */
enum { SHARED_STEPS = 64 };

static uint32_t new_naming(struct pool *pool, uint32_t parent, uint64_t key, const char *name)
{
    struct fdr_process_block block = {++pool->header->blocks.last_naming, parent, 0};
    const struct iovec parts[] = {{&block, sizeof block}, {(void *)name, strlen(name)}};
    return block.image < POOL_NAMING_LIMIT && pool_add_block(pool, FDR_BLOCK_PROCESS, key, parts, 2)
               ? block.image
               : 0;
}

/* The image that stands at `offset` in the block with this key; or 0. */
static uint32_t find_naming(const struct pool *pool, uint64_t key, size_t offset)
{
    struct block_view found = pool_find_block(pool, key);
    uint32_t image = 0;
    if (found.payload && offset + sizeof image <= found.size)
        memcpy(&image, found.payload + offset, sizeof image);
    return image;
}

bool naming_start(struct pool *pool, struct naming *naming, const char *process_name)
{
    uint64_t key = hash_bytes(FDR_BLOCK_PROCESS, process_name, strlen(process_name)) | 1;
    *naming = (struct naming){find_naming(pool, key, offsetof(struct fdr_process_block, image)), 0};
    return naming->image || (naming->image = new_naming(pool, 0, key, process_name));
}

bool naming_add(struct pool *pool, struct naming *naming, uint32_t type, void *head,
                size_t head_size, size_t image_offset, const char *text)
{
    const struct iovec parts[] = {{head, head_size}, {(void *)text, strlen(text)}};
    char *field = (char *)head + image_offset;
    memcpy(field, &naming->image, sizeof naming->image);
    uint64_t key = naming->steps < SHARED_STEPS
                       ? hash_bytes(hash_bytes(type, head, head_size), text, parts[1].iov_len) | 1
                       : 0;
    uint32_t image = key ? find_naming(pool, key, image_offset) : 0;
    if (!image) {
        image =
            naming->steps <= SHARED_STEPS ? new_naming(pool, naming->image, 0, "") : naming->image;
        memcpy(field, &image, sizeof image);
        if (!image || !pool_add_block(pool, type, key, parts, 2))
            return false;
    }
    naming->image = image;
    naming->steps += naming->steps <= SHARED_STEPS;
    return true;
}
