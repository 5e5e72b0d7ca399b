/* A recording's options are its pool's first block, where processes that join find them. */
#ifndef FDR_PROTOCOL_POOL_OPTIONS_H
#define FDR_PROTOCOL_POOL_OPTIONS_H

#include "fdr/pool/pool.h"
#include "fdr/protocol/options.h"

/* False without memory. */
bool pool_add_options(struct pool *pool, const struct options *options);

/* Free the result. NULL if the pool has none. */
char *pool_options_text(const struct pool *pool);

#endif
