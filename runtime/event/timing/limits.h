/* The lengths of time by which waits are looked for and functions are judged. */
#ifndef RUNTIME_EVENT_TIMING_LIMITS_H
#define RUNTIME_EVENT_TIMING_LIMITS_H

#include <stdbool.h>
#include <stdint.h>

/* In ticks. */
struct timing_limits {
    uint64_t gap;    /* Events this far apart may have a wait between them. */
    uint64_t period; /* A busy thread asks the kernel this often all the same. */
    uint64_t brief;  /* A call within this is short enough to go untimed. */
    uint64_t stall;  /* A function with a call this long is timed again. */
    uint64_t second;
    bool measures_waits;
    bool is_fast; /* Functions go untimed without the budget's asking. */
};

#endif
