/* Gives times to the records that were written without a look at the clock. Those between two
 * readings are a run. They wait here until the second reading, and then share the time between the
 * two by the weights of their gaps. A timed record never moves. */
#ifndef TOOLS_TRACE_CALLS_UNTIMED_H
#define TOOLS_TRACE_CALLS_UNTIMED_H

#include "tools/trace/calls/notes.h"
#include "tools/trace/calls/weights.h"

struct untimed_record {
    uint32_t word;
    float weight; /* Of all the run's gaps before it. */
};

struct untimed_run {
    struct matcher *matcher;
    const struct weights *weights;
    struct untimed_record *records;
    uint32_t count;
    uint32_t last_word;
    float weight;
    uint64_t ticks; /* The reading before it. */
    struct delay delays[NOTE_PREEMPTED - NOTE_FAULTS + 1];
    bool has_delays;
};

/* As match_function(). */
void untimed_take(struct untimed_run *run, const struct fdr_record *record, enum timing timing);

/* The same for all the plain function records from `at`; returns where something else stands. */
const uint8_t *untimed_take_plain(struct untimed_run *run, const uint8_t *at, const uint8_t *end,
                                  uint64_t *clock);

/* As match_delay(), for one that lies anywhere in the run. */
void untimed_take_delay(struct untimed_run *run, struct delay delay, uint64_t ticks);

/* As join_next_payload(), once the records before it are matched. */
void untimed_take_payload(struct untimed_run *run);

/* Ends the run at a reading that is no function record's. */
void untimed_end(struct untimed_run *run, uint64_t ticks);

#endif
