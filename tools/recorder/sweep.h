/* Removes the members that kill() does not show to have gone: zombies, processes that have called
 * exec, and those of other pid namespaces. */
#ifndef TOOLS_RECORDER_SWEEP_H
#define TOOLS_RECORDER_SWEEP_H

#include "fdr/pool/pool.h"

#include <sys/types.h>

/* A program that a member has exec'd may take this long to join in its place. */
#define EXEC_GRACE_NS (300 * NS_PER_MS)

/* Looks at each member ever more rarely, so that an idle recorder costs nothing. `now` is on
 * CLOCK_MONOTONIC. Context: one thread. */
void sweep_members(struct pool *pool, ino_t inode, uint64_t now);

/* What the members are doing, when none is present any more. */
struct lingerers {
    bool have_pool; /* They are stopping. */
    bool lack_pool; /* They have called exec. */
};

struct lingerers sweep_find_lingerers(const struct pool *pool, ino_t inode, uint32_t except);

#endif
