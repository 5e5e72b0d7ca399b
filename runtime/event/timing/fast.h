/* Finds the functions that may be recorded without the clock, and those that need it again. Built
 * with general registers only. */
#ifndef RUNTIME_EVENT_TIMING_FAST_H
#define RUNTIME_EVENT_TIMING_FAST_H

#include "runtime/event/step.h"

/* Times here are ticks >> FAST_TIME_SHIFT, and wrap. Threads update these without a lock: a lost
 * update only delays a verdict. */
struct history {
    _Atomic uint32_t held_until; /* It stays timed until then; or 0. */
    _Atomic uint32_t last_seen;
    _Atomic uint32_t suspected_in; /* `suspects_freed` as it was then. */
    _Atomic int8_t score; /* Rises with each short call that is sampled, and falls with others. */
    _Atomic bool is_suspect; /* It is held only because it ran near a stall. */
    bool is_announced;       /* The log says that it may be untimed. */
};

enum { FAST_TIME_SHIFT = 14 };

/* One for each sink. */
struct fast {
    _Atomic uint32_t suspects_freed; /* How often a stall's real place was found. */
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

/* Times the functions whose open calls have become long. */
HIDDEN void fast_review_open_calls(struct track *track, const struct frame *top, uint64_t now,
                                   uint64_t preempted);

/* Keeps a function timed, the longer the more it has stalled. Context: any. */
HIDDEN void fast_hold(const struct sink *sink, uint32_t id, uint64_t stall, uint64_t now,
                      bool is_suspect);

/* Context: any. */
HIDDEN bool fast_is_held(const struct fast *fast, uint32_t id, uint64_t now);

#endif
