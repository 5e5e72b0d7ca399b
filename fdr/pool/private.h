/* What the kinds of pool share. An int is 0 or -errno. */
#ifndef FDR_POOL_PRIVATE_H
#define FDR_POOL_PRIVATE_H

#include "fdr/pool/pool.h"

/* These take the result of mmap() or shmat(): a pool that exists, and a new one. */
int pool_adopt(struct pool *pool, struct pool_shape shape, void *memory);
int pool_format(struct pool *pool, struct pool_shape shape, void *memory, uint64_t backed);

/* Whether `size` bytes of unknown origin start with a header that fits them. */
bool pool_is_sound(const struct pool_header *header, uint64_t size);

/* Makes sure that writing these bytes cannot fail for want of disk space. */
bool pool_grow_file(struct pool *pool, uint64_t start, uint64_t end);

#endif
