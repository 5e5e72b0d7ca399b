/* Spreads numbered jobs over the cores. */
#ifndef TOOLS_BASE_PARALLEL_H
#define TOOLS_BASE_PARALLEL_H

#include <stddef.h>

enum { PARALLEL_LANES = 16 };

/* A lane is an index for the caller's scratch memory. No other job has the same one from the start
 * of a job's `work` to the end of its `deliver`. */
struct jobs {
    size_t count;
    void (*work)(void *context, size_t job, size_t lane);    /* Many at once. */
    void (*deliver)(void *context, size_t job, size_t lane); /* One at a time, in order; or NULL. */
    void *context;
    const char *activity; /* Shown with a percentage on a terminal if it takes long; or NULL. */
};

void parallel_run(const struct jobs *jobs);

#endif
