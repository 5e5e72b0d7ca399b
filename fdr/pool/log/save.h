/* Saves a window of a pool. Calls that began before the window are carried into it, so that every
 * exit has its entry. Async-signal-safe. */
#ifndef FDR_POOL_LOG_SAVE_H
#define FDR_POOL_LOG_SAVE_H

#include "fdr/pool/pool.h"

struct save_request {
    uint64_t since, until; /* Ticks; 0 for no bound. */
    uint64_t end_ticks;    /* How long open calls are known to have lasted; 0 for until now. */
    bool is_still;         /* No chunk will be reused. */
    bool spares_disk;      /* Rather fail than fill the disk. */
    bool recovered;        /* From a ring's file, whose end is unknown. */
    bool died;
    const struct fdr_trigger_block *trigger;
};

/* Writes what the pool holds to an empty file, as a whole log with one buffer for each track, while
 * threads go on recording. Returns 0 or -errno. */
int pool_save(const struct pool *pool, int fd, struct save_request request,
              struct log_totals *totals);

#endif
