/* Records entries, exits and tail calls by steps in C, or hands them to the slow path. Built with
 * general registers only. */
#ifndef RUNTIME_EVENT_CALLS_H
#define RUNTIME_EVENT_CALLS_H

#include "runtime/event/chain.h"
#include "runtime/event/lean.h"
#include "runtime/event/timing/samples.h"
#include "runtime/event/values/encode.h"

/* For what the usual steps below cannot finish. */
HIDDEN void enter_otherwise(uint32_t id, uintptr_t frame, bool has_argument, uint64_t argument);
HIDDEN void exit_otherwise(uint32_t id, uintptr_t frame, const uintptr_t *saved);

HIDDEN void jump_otherwise(uint32_t id, uintptr_t frame, uint32_t target, uint64_t argument);

/* Ends the top frame alone, which is function `id`'s and may be part of a chain. */
HIDDEN void record_end_of_link(uint32_t id, uintptr_t frame, enum fdr_function_kind kind);

/* `marks` go into the frame's id. */
INLINE bool push_call(struct step *step, uint32_t id, uint64_t key, const uint64_t *argument,
                      uint32_t marks)
{
    if (UNLIKELY(!step_fits(step, sizeof(struct fdr_function) + (argument ? ARGUMENT_SIZE : 0))))
        return false;
    if (UNLIKELY(!step_claim_frame(step, id)))
        return true;
    step_push_call(step, id, key, argument);
    if (marks)
        POKE(step->top->id, id | marks);
    return step_commit(step);
}

INLINE void record_entry(uint32_t id, uintptr_t frame, const uint64_t *argument)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint64_t key = track_key(step.track, frame);
        if (LIKELY(step_is_near(&step, key) && step_can_push(&step) && !step_is_sample(&step))) {
            step_read_clock(&step);
            done = push_call(&step, id, key, argument, 0);
        } else {
            done = frame_take_arrival(step.top, id, key);
        }
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        enter_otherwise(id, frame, argument, argument ? *argument : 0);
}

/* A function that is switched off keeps its exits while a recorded call of it is open. If it is
 * recursive they go on firing at full rate, so the trampolines turn back those that follow. */
INLINE void skip_deeper_exits(const struct step *step)
{
    step->track->unrecorded_below = step->top->key;
    if (UNLIKELY(step->track->segment != step->segment)) /* A handler may have changed the top. */
        step->track->unrecorded_below = 0;
}

/* Whether the exit is of a call on this stack whose entry was not recorded. */
INLINE bool pass_exit(const struct step *step, uint64_t key)
{
    if (PEEK(step->track->search.tries))
        return false;
    if (PEEK(process.has_fibers))
        return step_is_near(step, key);
    if (key >= step->top->key)
        return false;
    skip_deeper_exits(step);
    return true;
}

/* Whether this thread has never recorded, and so an exit has nothing to end. */
INLINE bool has_no_open_call(void)
{
    return !self.current && !self.vforked && !PEEK(process.has_fibers) && !PEEK(process.open_calls);
}

INLINE void record_exit(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint64_t key = track_key(step.track, frame);
        if (LIKELY(step.top->key == key && PEEK(step.top->id) == id && !step_is_sample(&step))) {
            step_read_clock(&step);
            done = step_pop(&step, id) && step_commit_pop(&step);
        } else {
            done = pass_exit(&step, key);
        }
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        exit_otherwise(id, frame, saved);
}

INLINE bool push_target(struct step *step, uint32_t target, uint64_t argument, uint32_t marks)
{
    if (UNLIKELY(!step_fits(step, JUMP_ROOM) || !step_can_push(step) ||
                 !step_claim_frame(step, target % ID_LIMIT)))
        return false;
    step_jump(step, target, argument, marks);
    return step_commit(step);
}

/* `target` is as from targets_find(), and `argument` is its first. */
INLINE void record_jump(uint32_t id, uintptr_t frame, uint32_t target, uint64_t argument)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step) && target && step_is_at(&step, id, frame) &&
               frame_links(step.top) < CHAIN_LINKS_MAX && !step_is_sample(&step))) {
        if (step_may_skip_clock(&step, id) && step_may_skip_clock(&step, target % ID_LIMIT)) {
            step_skip_clock(&step);
        } else {
            step_read_clock(&step);
            /* Otherwise the next try has to read the clock too. */
            if (LIKELY(step_fits(&step, JUMP_ROOM)))
                step_begin_run(&step);
        }
        done = push_target(&step, target, argument, 0);
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        jump_otherwise(id, frame, target, argument);
}

INLINE void record_entry_of_kind(uint32_t id, uintptr_t frame, enum sled_kind kind,
                                 const uintptr_t *saved)
{
    record_entry(id, frame, kind == SLED_ENTRY ? NULL : &(uint64_t){first_argument(saved)});
}

#endif
