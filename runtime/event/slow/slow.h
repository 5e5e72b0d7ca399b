/* The events that a step cannot finish alone. */
#ifndef RUNTIME_EVENT_SLOW_SLOW_H
#define RUNTIME_EVENT_SLOW_SLOW_H

#include "runtime/event/chain.h"
#include "runtime/event/payload.h"

enum event_kind {
    EVENT_ENTRY,
    EVENT_EXIT,
    EVENT_TAIL,
    EVENT_LINK_EXIT, /* These two end only the top call of a chain. */
    EVENT_LINK_TAIL,
    EVENT_SCOPE_BEGIN,
    EVENT_SCOPE_END,
    EVENT_PAYLOAD,
    EVENT_NOTHING,
    EVENT_ROOM,    /* It only makes room for an entry or a jump. */
    EVENT_UNWOUND, /* The stack has been cut back to `frame`. */
    EVENT_JUMP,    /* It is about to be, unless `frame` is on another stack. */
};

struct event {
    enum event_kind kind;
    uint32_t id;
    uintptr_t frame;
    const uint64_t *argument; /* For the scope of a block, its number. */
    const struct payload *payload;
    uint32_t target; /* Of a tail call, as from targets_find(). The argument is the target's. */
    uint64_t ticks;  /* When an exit came; or 0. */
};

/* A scope's entry leaves room for one exit; see hand_scope_to_caller(). */
enum { SCOPE_SPARE_ROOM = sizeof(struct fdr_function) };

/* Context: any; async-signal-safe. Takes a struct event. From a sled, call it through
 * arch_call_for_kernel(). */
HIDDEN void record_slowly(void *event);

/* Its inner part. Context: own work. */
HIDDEN int record_as_own_work(void *event);

/* The same, on this track; NULL counts the event as lost. Returns whether the pool has ended. */
bool record_on_track(struct track *track, const struct event *event);

/* Context: any; async-signal-safe. */
void record_payload(const struct payload *payload);

/* Whether this entry begins no call: it ends a jump, or is the next turn of a loop around the
 * sled. */
INLINE bool frame_absorbs_entry(struct frame *top, uint32_t id, uint64_t key)
{
    return frame_take_arrival(top, id, key) ||
           (top->key == key && frame_id(top) == id && PEEK(process.repeats[id]));
}

INLINE bool is_worth_recording(void)
{
    return PEEK(process.recording) && !self.muted;
}

#endif
