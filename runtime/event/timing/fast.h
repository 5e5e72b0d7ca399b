/* Finds the functions that may be recorded without the clock, and those that need it again. Built
 * with general registers only. */
#ifndef RUNTIME_EVENT_TIMING_FAST_H
#define RUNTIME_EVENT_TIMING_FAST_H

#include "runtime/event/step.h"

/* Times here are ticks >> FAST_TIME_SHIFT, and wrap. Threads update these without a lock: a lost
 * update only delays a verdict. */
struct history {
    _Atomic uint32_t held_until;      /* It was slow, and stays timed until then; or 0. */
    _Atomic uint32_t suspected_until; /* The same, as it ran near a stall, */
    _Atomic uint32_t suspected_in;    /* unless the search of this number has ended. */
    _Atomic uint32_t last_seen;
    _Atomic uint8_t suspicions;
    _Atomic int8_t score; /* Rises with each short call that is sampled, and falls with others. */
    bool is_announced;    /* The log says that it may be untimed. */
};

enum { FAST_TIME_SHIFT = 14 };

/* One for each sink. */
struct fast {
    /* A search for the place of a stall. Those that it clears are then left alone for a while. */
    _Atomic uint32_t search;
    _Atomic uint64_t search_start, rest_until;
    struct history histories[ID_LIMIT];
};

static inline bool is_untimed(uint32_t id)
{
    return PEEK(process.ids[id]) & ID_UNTIMED;
}

/* Context: any. */
static inline void untimed_end(uint32_t id)
{
    if (is_untimed(id))
        process.ids[id] &= (uint16_t)~ID_UNTIMED;
}

/* Context for these: a step, or the slow path with the track locked. */

/* Judges a sampled call that ends at `now`. */
HIDDEN void fast_judge(struct track *track, uint32_t id, uint64_t start, uint64_t now);

/* Times the functions whose open calls have become long. `last` is the time of the last record. */
HIDDEN void fast_review_open_calls(struct track *track, const struct frame *top, uint64_t last,
                                   uint64_t now, uint64_t preempted);

/* Context for these: any. */

/* Keeps a function timed, the longer the more time its call has taken. */
HIDDEN void fast_hold(const struct sink *sink, uint32_t id, uint64_t length, uint64_t now);

/* The same for one that may have held a stall, but only until its place is found. */
HIDDEN void fast_suspect(const struct sink *sink, uint32_t id, uint64_t length, uint64_t now);

HIDDEN bool fast_is_suspect(const struct fast *fast, uint32_t id, uint64_t now);
HIDDEN bool fast_is_held(const struct fast *fast, uint32_t id, uint64_t now);

/* Clears all suspects. */
HIDDEN void fast_end_search(struct fast *fast, uint64_t now);

#endif
