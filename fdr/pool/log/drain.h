/* Copies a drained pool's chunks to a log as threads seal them. When the disk is nearly full it
 * keeps only the newest, and adds them at the end. Context: one thread of the recorder. */
#ifndef FDR_POOL_LOG_DRAIN_H
#define FDR_POOL_LOG_DRAIN_H

#include "fdr/pool/log/pieces.h"
#include "fdr/pool/log/tail.h"

struct drain {
    struct pool *pool;
    int fd;
    /* If set, it gets each track's pieces in order, and there is no log. */
    void (*take)(const struct pool_piece *piece, bool is_sealed);
    int stopped_by; /* -errno once the log has stopped growing. */
    bool started;
    bool was_truncated; /* By someone else, so that it has begun anew. */
    uint64_t origin;
    uint64_t room_until; /* The file may grow to this size before the disk is asked again. */
    struct log_totals totals;
    struct tail tail;
    struct scratch batch;
    struct scratch drained; /* By chunk: `filled` as of its last draining. */
    struct scratch names;   /* By serial: 0 if unseen, else a hash of its name in the log. */
    struct pool_writer out;
};

void drain_start(struct drain *drain, struct pool *pool, int fd);

/* Returns how many chunks it freed. */
size_t drain_round(struct drain *drain);

/* A round, after which `take` also gets what the threads have written to the chunks that they still
 * hold. It gets those pieces again later, perhaps longer. */
void drain_peek(struct drain *drain);

/* Writes the rest and ends the log. The pool must have been closed. Returns 0 or -errno. */
int drain_finish(struct drain *drain, uint64_t end_ticks, bool died);

#endif
