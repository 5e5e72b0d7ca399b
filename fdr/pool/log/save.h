/* Saves a window of a pool. Calls that began before the window are carried into it, so that every
 * exit has its entry. Async-signal-safe. */
#ifndef FDR_POOL_LOG_SAVE_H
#define FDR_POOL_LOG_SAVE_H

#include "fdr/pool/pool.h"

/* `depth` is how many calls are open around it. */
enum child_end { CHILD_RETURNED, CHILD_WENT_ON_UNSEEN, CHILD_ABANDONED };

struct slow_child {
    uint64_t start_ticks, end_ticks;
    uint32_t id, depth : 24, how_it_ended : 8;
};

enum { SLOW_CHILDREN = 32 };

/* A call that has fired a trigger, and the longest calls within it, in any order. */
struct slow_call {
    struct fdr_trigger_block call;
    uint32_t depth;
    uint64_t child_count;
    struct slow_child children[SLOW_CHILDREN];
};

struct save_request {
    uint64_t since, until; /* Ticks; 0 for no bound. */
    uint64_t end_ticks;    /* How long open calls are known to have lasted; 0 for until now. */
    bool is_still;         /* No chunk will be reused. */
    bool spares_disk;      /* Rather fail than fill the disk. */
    bool recovered;        /* From a ring's file, whose end is unknown. */
    bool died;
    const struct slow_call *slow;
    const void *usual; /* The payload of its usual block, */
    size_t usual_size; /* or 0. */
};

/* Writes what the pool holds to an empty file, as a whole log with one buffer for each track, while
 * threads go on recording. Returns 0 or -errno. */
int pool_save(const struct pool *pool, int fd, struct save_request request,
              struct log_totals *totals);

#endif
