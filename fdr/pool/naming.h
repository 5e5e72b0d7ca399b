/* Processes say what their ids mean in namings: images that stand for a set of LOAD and SCOP
 * blocks, and inherit their parent's. Processes that name the same things in the same order get
 * the same naming, so a server that forks or execs for each request adds no blocks. */
#ifndef FDR_POOL_NAMING_H
#define FDR_POOL_NAMING_H

#include "fdr/pool/pool.h"

/* The images of processes lie above those of namings. */
enum { POOL_NAMING_LIMIT = 1 << 24 };

struct naming {
    uint32_t image;
    uint32_t steps; /* Since the last fork. After many, the naming is this process's alone. */
};

/* The first naming of a process that has this name. */
bool naming_start(struct pool *pool, struct naming *naming, const char *process_name);

/* Adds a block of a head and a text. The naming's image goes into the head, at `image_offset`. */
bool naming_add(struct pool *pool, struct naming *naming, uint32_t type, void *head,
                size_t head_size, size_t image_offset, const char *text);

static inline void naming_after_fork(struct naming *naming)
{
    naming->steps = 0;
}

#endif
