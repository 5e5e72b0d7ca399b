/* The statistics of a recording while it runs. They take the place of the recorder's log. */
#ifndef TOOLS_TOP_LIVE_H
#define TOOLS_TOP_LIVE_H

#include "tools/recorder/recorder.h"
#include "tools/top/tally.h"

struct live {
    /* Guards the rest. Traced threads may come to wait for its holder, which must never block. */
    pthread_mutex_t lock;
    struct trace *trace;  /* For its functions, warnings and losses. */
    struct tally recent;  /* Between the last two looks. */
    struct tally overall; /* Up to the last look. */
};

extern struct live live;

/* Goes before recorder_start(). Warnings begin with `name`. */
void live_start(struct recorder *recorder, const char *name);

/* The time that the tallies cover begins now. */
void live_start_clock(void);

/* Brings the tallies up to now. */
void live_look(void);

/* The same, once the recorder has stopped. Open calls last until `end_ticks`. */
void live_end(uint64_t end_ticks);

#endif
