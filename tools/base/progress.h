/* A percentage on standard error, if that is a terminal and the work takes long. */
#ifndef TOOLS_BASE_PROGRESS_H
#define TOOLS_BASE_PROGRESS_H

#include <stdint.h>

struct progress {
    const char *activity;
    uint64_t due; /* 0 for never. */
};

/* NULL shows nothing. */
struct progress progress_start(const char *activity);
void progress_show(struct progress *progress, uint64_t done, uint64_t total);
void progress_erase(void);

/* For when the output itself goes to the terminal, and would mix with it. */
void progress_forbid(void);

#endif
