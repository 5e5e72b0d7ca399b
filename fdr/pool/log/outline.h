/* The early part of a slow call that has outgrown the ring. All that is known of it is when the
 * call and its slow children began and ended, and the values of the first. Async-signal-safe. */
#ifndef FDR_POOL_LOG_OUTLINE_H
#define FDR_POOL_LOG_OUTLINE_H

#include "fdr/pool/log/save.h"
#include "fdr/pool/walk.h"

/* Where the ring's records of the call's track begin. */
struct outline_end {
    uint64_t ticks;
    const uint32_t *open_ids; /* Outermost first. */
    uint32_t depth;
    const struct pool_piece *older, *older_end; /* The track's pieces from before the gap. */
};

/* Whether the slow call is open there. */
bool outline_fits(const struct slow_call *slow, struct outline_end end);

/* Adds the records from the call's entry up to there to the writer's segment, in which the calls
 * around it are open. Returns how many calls it has entered. */
uint32_t outline_write(struct fdr_writer *writer, const struct slow_call *slow,
                       struct outline_end end);

#endif
