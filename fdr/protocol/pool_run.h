/* Tells a pool's logs on which host which command ran. Call one of these once, after the options
 * have been added. A log that lacks it is still whole, so they report no failure. */
#ifndef FDR_PROTOCOL_POOL_RUN_H
#define FDR_PROTOCOL_POOL_RUN_H

#include "fdr/pool/pool.h"

/* `words` are zero-terminated, one after the other. A long command ends in "...". */
void pool_add_run(struct pool *pool, const char *words, size_t size);

/* With the command line that a process has now. */
void pool_add_run_of(struct pool *pool, pid_t pid);

#endif
