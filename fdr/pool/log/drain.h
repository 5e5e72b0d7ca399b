/* Copies a drained pool's chunks to a log as threads seal them. Context: one thread of the
 * recorder. */
#ifndef FDR_POOL_LOG_DRAIN_H
#define FDR_POOL_LOG_DRAIN_H

#include "fdr/pool/log/pieces.h"

struct drain {
    struct pool *pool;
    int fd;
    int stopped_by; /* -errno once the output has stopped taking data. */
    bool started;
    uint64_t origin;
    uint64_t blocks_written;
    uint64_t room_until; /* The file may grow to this size before the disk is asked again. */
    struct log_totals totals;
    struct scratch batch;
    struct scratch names; /* By thread serial: 0 if unseen, else a hash of its name in the log. */
    struct fdr_writer writer;
};

void drain_start(struct drain *drain, struct pool *pool, int fd);

/* Returns how many chunks it freed. When the disk is nearly full, it counts them and writes none.
 */
size_t drain_round(struct drain *drain);

/* Sleeps until threads have work for the recorder, or for `ns`. Setting `ending` and then calling
 * pool_wake_recorder() cuts it short. */
void drain_wait(struct pool *pool, uint64_t ns, const _Atomic bool *ending);

/* Closes the pool, writes the rest and ends the log. Returns 0 or -errno. */
int drain_finish(struct drain *drain, uint64_t end_ticks);

#endif
