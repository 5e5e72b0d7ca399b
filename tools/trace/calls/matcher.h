/* The state of a slice while it is matched, and what can happen to its stack. For the files that
 * make up match.h. */
#ifndef TOOLS_TRACE_CALLS_MATCHER_H
#define TOOLS_TRACE_CALLS_MATCHER_H

#include "tools/trace/source.h"

#include <sys/param.h>

/* An open call. The stack's bottom, with the id 0, stands for whatever is open outside. Until a
 * call ends, its `self` sums the time in its children. */
struct frame {
    struct call *call;
    uint32_t id, steps;
};

/* One worker's memory, and the result for the slice that it matched last. Times are the log's own,
 * and a call's `function` is still its id. All zero is new. */
struct match {
    struct batch batch;
    struct edge *edges; /* These three are the survey's, for the caller to take. */
    struct share *shares;
    struct fdr_fault *faults;
    size_t edge_count, share_count, fault_count;
    struct text bytes;
    struct frame *stack;
    struct call outside;
    size_t capacity, note_capacity, extra_capacity;
    /* The stack as it was when an extra was last asked for. An extra's total leaves out those above
     * it here, which are added when their calls are found to have ended. So a call without one
     * costs nothing. */
    struct holder {
        const struct call *call;
        uint32_t extra;
    } *holders;
    struct untimed_record *untimed;
    struct payload *payloads;
};

/* What every function record needs, and so stays in registers. */
struct cursor {
    struct frame *top;
    struct call *next;
    uint64_t now, step;
    uint32_t steps, depth;
    struct span window;
    uint8_t tail_flags; /* For a call that ends with a tail exit. */
};

struct matcher {
    struct cursor cursor;
    struct match *match;
    const struct slice *slice;
    const struct log *log;
    const struct edge *stitched; /* The next edge; unused in the survey. */
    bool surveying;
    uint64_t carried, flagged_exits; /* Entries and exits that a note has announced. */
    uint8_t exit_flags;
    uint32_t extra_count, holder_count;
    uint32_t payload_count, joined_payloads;
    uint32_t measured_steps; /* The cursor's steps after the last note of a wait, plus 1. */
};

static inline void advance(struct cursor *cursor, uint64_t time)
{
    cursor->now = MAX(time, cursor->now + cursor->step);
    cursor->steps++;
}

static inline void enter(struct cursor *cursor, uint32_t id)
{
    struct call *call = cursor->next++;
    call->start = cursor->now;
    call->self = 0;
    call->function = id;
    call->depth = cursor->depth++;
    call->first_note = call->note_count = call->flags = 0;
    *++cursor->top = (struct frame){call, id, cursor->steps};
}

static inline void leave(struct cursor *cursor)
{
    struct call *call = cursor->top--->call;
    uint64_t length = time_within(cursor->window, (struct span){call->start, cursor->now});
    call->end = cursor->now;
    call->self = length - call->self;
    cursor->top->call->self += length;
    cursor->depth--;
}

/* For the innermost call. `flag` says which of its ends is an estimate, or is 0. */
static inline void mark_estimate(struct cursor *cursor, uint16_t flag)
{
    if (!flag)
        return;
    cursor->top->call->flags |= flag;
    cursor->top[-1].call->flags |= CALL_ESTIMATED_SELF;
}

/* Whether it is an entry, or the exit of the innermost call. */
static inline bool is_usual(const struct cursor *cursor, const struct fdr_record *record)
{
    return !fdr_is_exit(record->kind) || cursor->top->id == record->id;
}

__attribute__((always_inline)) static inline void match_usual(struct cursor *cursor,
                                                              const struct fdr_record *record,
                                                              uint64_t time, bool is_estimated)
{
    advance(cursor, time);
    if (!fdr_is_exit(record->kind)) {
        enter(cursor, record->id);
        mark_estimate(cursor, is_estimated ? CALL_ESTIMATED_START : 0);
        return;
    }
    if (record->kind == FDR_TAIL_EXIT)
        cursor->top->call->flags |= cursor->tail_flags;
    mark_estimate(cursor, is_estimated ? CALL_ESTIMATED_END : 0);
    leave(cursor);
}

/* Takes any function record. */
void match_function(struct matcher *matcher, const struct fdr_record *record, bool is_estimated);

/* At the current time, in the innermost call. */
void append_note(struct matcher *matcher, struct note note);

/* That of the innermost call; valid until the next one is asked for. */
struct call_extra *innermost_extra(struct matcher *matcher);

/* What the innermost of the open calls got since the last edge, but for its extra. */
struct remainder {
    uint64_t closed;
    uint8_t flags;
};

/* Turns the open calls into edges, or completes them from their edges. */
struct remainder flush_stack(struct matcher *matcher);

_Noreturn void refuse_changed(const struct log *log);

#endif
