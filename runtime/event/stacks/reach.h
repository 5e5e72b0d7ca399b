/* Tells, without the slow path, that an event is on the stack of the track in use. Built with
 * general registers only. */
#ifndef RUNTIME_EVENT_STACKS_REACH_H
#define RUNTIME_EVENT_STACKS_REACH_H

#include "runtime/event/step.h"

/* A pair is a function and one that has been seen to run within it; 0 stands for none, and for
 * anything that is no call. Old pairs are forgotten. */
HIDDEN bool pair_is_known(uint32_t outer, uint32_t inner);
HIDDEN void pair_note(uint32_t outer, uint32_t inner);

static inline uint32_t frame_function(const struct frame *frame)
{
    return frame->scope ? 0 : frame_id(frame);
}

static inline bool is_in_inner_stack(const struct track *track, uint64_t key)
{
    return !track->near && key >= track->inner_low && key <= track->inner_high;
}

/* Whether the key lies in what is known of the track's stack, given its top frame's key. */
HIDDEN bool stack_holds(const struct track *track, uint64_t top, uint64_t key);

/* With no call open, the floor and the scopes on it follow the events. Context: a step, or the slow
 * path with the track locked. */
HIDDEN void stack_move_floor(struct track *track, struct frame *top, uint64_t key);

/* For an event that is not near the top frame, as below a large one. */
HIDDEN bool stack_reaches(struct track *track, struct frame *top, uint32_t id, uint64_t key);

/* Whether the event is on this track's stack, below its top frame. False may mean unknown. */
INLINE bool step_reaches(const struct step *step, uint32_t id, uint64_t key)
{
    return LIKELY(step_is_near(step, key)) || stack_reaches(step->track, step->top, id, key);
}

#endif
