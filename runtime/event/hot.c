/* What every traced call runs. Built with general registers only, and calls nothing of libc's. */
#include "runtime/event/arch/arch.h"
#include "runtime/event/arch/offsets.h"
#include "runtime/event/handlers.h"
#include "runtime/event/lean.h"
#include "runtime/event/own_work.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/stacks/reach.h"
#include "runtime/event/timing/fast.h"
#include "runtime/event/timing/gaps.h"
#include "runtime/event/timing/samples.h"
#include "runtime/event/values/libcalls.h"
#include "runtime/event/values/locks.h"
#include "runtime/event/values/quick.h"

void record_slowly(void *event)
{
    own_work(record_as_own_work, event);
}

/* Two kinds of entry need no system call. One begins no call. The other is of a track
 * that found no chunk, and counts its calls until it asks again. */
static bool settle_quickly(uint32_t id, uintptr_t frame)
{
    struct step step;
    bool settled = false;
    if (step_enter(&step)) {
        struct track *track = step.track;
        settled = frame_absorbs_entry(step.top, id, track_key(track, frame));
        if (!settled && (settled = track->starved && ticks_now() < track->retry_ticks))
            track_lose_call(track);
    }
    step_leave(&step);
    return settled;
}

__attribute__((noinline, cold)) static void enter_slowly(uint32_t id, uintptr_t frame,
                                                         bool has_argument, uint64_t argument)
{
    if (!is_worth_recording() || !(PEEK(process.ids[id]) & ID_RECORDED) ||
        settle_quickly(id, frame))
        return;
    struct event event = {EVENT_ENTRY, id, frame, has_argument ? &argument : NULL, NULL, 0};
    arch_call_for_kernel(record_slowly, &event);
}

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

/* The lean step reads the clock for the exit of a sampled call, before it leaves that to us. */
INLINE bool take_time(struct step *step, bool begins)
{
    uint64_t early = self.early_ticks;
    self.early_ticks = 0;
    step_set_clock(step, early > step->segment->last_ticks ? early : ticks_now());
    return step_settle_gap(step, begins);
}

/* Gives the step its time, in the ways that the usual step has no room for: it may need none, it
 * may follow a wait, or it may be a sample. For a call that it begins, it sets the `marks`. */
INLINE bool choose_time(struct step *step, uint32_t id, const struct frame *caller, bool may_skip,
                        uint32_t *marks)
{
    bool is_sample = step_is_sample(step);
    if (marks)
        *marks = is_sample && step->track->fast ? FRAME_SAMPLED : 0;
    if (may_skip && step_may_skip_clock(step, id)) {
        step_skip_clock(step);
        return true;
    }
    /* The clock comes last, so that little of this counts as the sampled call's time. */
    if (is_sample)
        sample_take(step->track, step->segment, id, caller);
    if (!take_time(step, marks))
        return false;
    step->track->untimed_from = progress_end(step->progress);
    self.run_end = progress_end(step->progress) + RUN_LEAST;
    return true;
}

/* Once more, for an entry that is unusual: also one far from the top frame, as below a large one.
 */
__attribute__((noinline)) static void enter_otherwise(uint32_t id, uintptr_t frame,
                                                      bool has_argument, uint64_t argument)
{
    struct step step;
    bool done = false;
    if (step_enter(&step)) {
        uint64_t key = track_key(step.track, frame);
        uint32_t marks;
        done = step_reaches(&step, id, key) && step_can_push(&step) &&
               choose_time(&step, id, step.top, !has_argument, &marks) &&
               push_call(&step, id, key, has_argument ? &argument : NULL, marks);
    }
    step_leave(&step);
    if (!done)
        enter_slowly(id, frame, has_argument, argument);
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

/* Ends the top frame, which may be part of a chain, and commits that. */
INLINE bool end_link(struct step *step, enum fdr_function_kind kind)
{
    uint32_t id = frame_id(step->top);
    bool is_sampled = PEEK(step->top->id) & FRAME_SAMPLED;
    if (step->is_untimed && (is_sampled || !step_may_skip_clock(step, id)) &&
        !take_time(step, false))
        return false;
    if (UNLIKELY(PEEK(step->top->id) & FRAME_ENDS_A_SCOPE || step_is_notable(step, id)))
        return false;
    frame_leave_chain(step->top);
    note_unseen_end(step->track, id, kind);
    if (UNLIKELY(step_is_too_short(step)))
        step_take_back(step);
    else if (LIKELY(step_fits(step, step->track->exit_room + FDR_METADATA_SIZE)))
        step_write_end(step, kind);
    else
        return false;
    if (UNLIKELY(!step_commit_pop(step)))
        return false;
    if (is_sampled)
        fast_judge(step->track, id, step->top->start, step->now);
    step->top--;
    step->took_back = false;
    step->delta = step->now - step->segment->last_ticks;
    return true;
}

/* The slow path goes on from wherever this stops. */
INLINE bool jump_or_end_chain(struct step *step, enum fdr_function_kind kind, uint32_t target,
                              uint64_t argument)
{
    uint64_t key = step->top->key;
    uint32_t marks;
    if (target) {
        if (!choose_time(step, target % ID_LIMIT, step->top,
                         step_may_skip_clock(step, frame_id(step->top)), &marks))
            return false;
        if (frame_links(step->top) == CHAIN_LINKS_MAX && !end_link(step, kind))
            return false;
        if (!step_fits(step, JUMP_ROOM) || !step_can_push(step) ||
            !step_claim_frame(step, target % ID_LIMIT))
            return false;
        step_jump(step, target, argument);
        POKE(step->top->id, PEEK(step->top->id) | marks);
        return step_commit(step);
    }
    if (!choose_time(step, frame_id(step->top), step->top - 1, true, NULL))
        return false;
    do
        if (!end_link(step, kind))
            return false;
    while (frame_is_rest_of_chain(step->top, key));
    return true;
}

/* Whether this thread has never recorded, and so an exit has nothing to end. */
INLINE bool has_no_open_call(void)
{
    return !self.current && !self.vforked && !PEEK(process.has_fibers) && !PEEK(process.open_calls);
}

/* For tail sleds, and for the exits that record_exit() cannot finish. */
INLINE void leave(uint32_t id, uintptr_t frame, enum fdr_function_kind kind, uint32_t target,
                  uint64_t argument)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint64_t key = track_key(step.track, frame);
        if (LIKELY(step.top->key == key && frame_id(step.top) == id))
            done = jump_or_end_chain(&step, kind, target, argument);
        else
            done = pass_exit(&step, key);
    }
    step_leave(&step);
    if (LIKELY(done) || !is_worth_recording() || has_no_open_call())
        return;
    struct event event = {
        kind == FDR_EXIT ? EVENT_EXIT : EVENT_TAIL, id, frame, &argument, NULL, target};
    arch_call_for_kernel(record_slowly, &event);
}

/* Ends a chain call by call, as each one's results go just before its exit. Returns false, having
 * done nothing, unless a call that has jumped has values. */
__attribute__((noinline)) static bool end_chain_with_values(uint32_t id, uintptr_t frame,
                                                            const uintptr_t *saved)
{
    if (!values_are_below_in_chain(id, frame))
        return false;
    for (int links = 0; id && links <= CHAIN_LINKS_MAX; links++) {
        struct step step;
        bool done = step_enter(&step) && step_take_time(&step, false) &&
                    end_link(&step, saved ? FDR_EXIT : FDR_TAIL_EXIT);
        step_leave(&step);
        if (!done)
            arch_call_for_kernel(record_slowly,
                                 &(struct event){saved ? EVENT_LINK_EXIT : EVENT_LINK_TAIL, id,
                                                 frame, NULL, NULL, 0});
        values_write_results_of(id = id_at(frame), frame, saved);
    }
    return true;
}

__attribute__((noinline)) static void exit_otherwise(uint32_t id, uintptr_t frame,
                                                     const uintptr_t *saved)
{
    if (LIKELY(!PEEK(recipes_by_id)) || !end_chain_with_values(id, frame, saved))
        leave(id, frame, FDR_EXIT, 0, 0);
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

INLINE void record_entry_of_kind(uint32_t id, uintptr_t frame, enum sled_kind kind,
                                 const uintptr_t *saved)
{
    record_entry(id, frame, kind == SLED_ENTRY ? NULL : &(uint64_t){first_argument(saved)});
}

/* The next turn of a loop around the entry sled has no new arguments. */
INLINE bool is_next_turn(uint32_t id, uintptr_t frame)
{
    return UNLIKELY(PEEK(process.repeats[id])) && id_at(frame) == id &&
           !(PEEK(top_at(frame).frame->id) & FRAME_AWAITED);
}

__attribute__((noinline)) static void
enter_with_any_values(uint32_t id, uintptr_t frame, const uintptr_t *saved, enum sled_kind kind)
{
    const struct recipe *recipe = recipe_of(id);
    if (is_next_turn(id, frame) ||
        (recipe && recipe->role != ROLE_NONE && !libcall_enter(id, recipe->role, frame, saved)))
        return;
    record_entry_of_kind(id, frame, kind, saved);
    if (LIKELY(recipe))
        values_write_arguments(recipe, id, frame, saved);
}

__attribute__((noinline)) static void exit_with_any_values(uint32_t id, uintptr_t frame,
                                                           const uintptr_t *saved)
{
    const struct recipe *recipe = recipe_of(id);
    if (recipe && recipe->role != ROLE_NONE)
        recipe = recipe_of(id = libcall_exit(id, frame, saved));
    if (LIKELY(recipe))
        values_write_results(recipe, id, frame, saved);
    record_exit(id, frame, saved);
}

/* A mutex that is free leaves no record, and so the trampoline may turn its exit back. */
INLINE bool pass_free_mutex(uintptr_t frame, const uintptr_t *saved)
{
    if (mutex_is_busy((const void *)first_argument(saved)))
        return false;
    if (has_no_open_call())
        return true;
    struct step step;
    bool done = step_enter(&step) && pass_exit(&step, track_key(step.track, frame));
    step_leave(&step);
    return done;
}

__attribute__((noinline)) static void enter_with_values(uint32_t id, uintptr_t frame,
                                                        const uintptr_t *saved, enum sled_kind kind)
{
    const struct recipe *recipe = recipe_of(id);
    if (UNLIKELY(!recipe ||
                 !(recipe->has_quick_arguments && kind == SLED_ENTRY
                       ? enter_with_registers(recipe, id, frame, saved)
                       : recipe->role == ROLE_LOCKS_MUTEX && pass_free_mutex(frame, saved))))
        enter_with_any_values(id, frame, saved, kind);
}

__attribute__((noinline)) static void exit_with_values(uint32_t id, uintptr_t frame,
                                                       const uintptr_t *saved)
{
    const struct recipe *recipe = recipe_of(id);
    if (recipe && recipe->role >= ROLE_LOCKS_MUTEX && has_no_open_call())
        return;
    if (UNLIKELY(!recipe || !recipe->has_quick_results ||
                 !exit_with_registers(recipe, id, frame, saved)))
        exit_with_any_values(id, frame, saved);
}

/* Returns whether it has done all that the jump needs. It may change both of its ends. */
__attribute__((noinline)) static bool jump_with_values(uint32_t *id, uint32_t *target,
                                                       uintptr_t frame, const uintptr_t *saved)
{
    enum libcall_jump jump = libcall_jump(*id, *target % ID_LIMIT, saved);
    if (jump == JUMP_WITHIN_LIBCALL)
        return true;
    if (jump == JUMP_TO_UNRECORDED)
        *target = 0;
    if (*target)
        return false;
    const struct recipe *recipe = recipe_of(*id);
    if (recipe && recipe->role != ROLE_NONE)
        *id = libcall_exit(*id, frame, NULL);
    values_write_results_of(*id, frame, NULL);
    return end_chain_with_values(*id, frame, NULL);
}

INLINE void record(uint32_t id, uintptr_t frame, enum sled_kind kind, const uintptr_t *saved)
{
    if (UNLIKELY(has_values(id)) && kind == SLED_EXIT)
        exit_with_values(id, frame, saved);
    else if (UNLIKELY(has_values(id)))
        enter_with_values(id, frame, saved, kind);
    else if (kind == SLED_EXIT)
        record_exit(id, frame, saved);
    else
        record_entry_of_kind(id, frame, kind, saved);
}

/* Returns whether the event is to be recorded too. */
INLINE bool call_handlers(uint32_t id, uintptr_t frame, enum sled_kind kind, uint64_t argument)
{
    struct sled_event event = {id, kind, argument, frame};
    if (self.muted)
        return false;
    if (handlers_want(kind, frame))
        arch_call_keeping_vectors(handlers_call, &event);
    return UNLIKELY(PEEK(process.recording)) && PEEK(handlers.also_record);
}

__attribute__((noinline)) static void divert(uint32_t id, uintptr_t frame, enum sled_kind kind,
                                             const uintptr_t *saved)
{
    if (call_handlers(id, frame, kind,
                      kind == SLED_ENTRY_WITH_ARGUMENT ? first_argument(saved) : 0))
        record(id, frame, kind, saved);
}

INLINE void hook(uint32_t id, uintptr_t frame, enum sled_kind kind, const uintptr_t *saved)
{
    if (UNLIKELY(PEEK(process.diverted)))
        divert(id, frame, kind, saved);
    else
        record(id, frame, kind, saved);
}

void hook_entry(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    hook(id, frame, SLED_ENTRY, saved);
}

void hook_entry_with_argument(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    hook(id, frame, SLED_ENTRY_WITH_ARGUMENT, saved);
}

void hook_exit(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    hook(id, frame, SLED_EXIT, saved);
}

void hook_tail(uint32_t id, uintptr_t frame, const uintptr_t *saved, const uint8_t *jump)
{
    if (UNLIKELY(PEEK(process.diverted)) && !call_handlers(id, frame, SLED_TAIL, 0))
        return;
    uint32_t target = target_of_jump(jump, saved);
    if (!(PEEK(process.ids[target % ID_LIMIT]) & ID_RECORDED))
        target = 0;
    if (UNLIKELY(PEEK(recipes_by_id)) && jump_with_values(&id, &target, frame, saved))
        return;
    leave(id, frame, FDR_TAIL_EXIT, target, first_argument(saved));
}
