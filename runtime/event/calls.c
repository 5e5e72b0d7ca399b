#include "runtime/event/calls.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/own_work.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/stacks/reach.h"
#include "runtime/event/timing/fast.h"
#include "runtime/event/timing/gaps.h"
#include "runtime/event/values/calls.h"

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
    struct event event = {
        .kind = EVENT_ENTRY, .id = id, .frame = frame, .argument = has_argument ? &argument : NULL};
    arch_call_for_kernel(record_slowly, &event);
}

/* The lean step reads the clock for the exit of a sampled call, before it leaves that to us. */
INLINE bool take_time(struct step *step, bool begins)
{
    uint64_t early = self.early_ticks;
    self.early_ticks = 0;
    step_set_clock(step, early > step->segment->last_ticks ? early : ticks_now());
    /* The note of a wait would keep a call that `min-duration` drops. */
    return (!begins && step_is_too_short(step)) || step_settle_gap(step, begins);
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
    step_begin_run(step);
    return true;
}

/* A call that the slow path begins or ends would hold part of that path's time. An untimed function
 * has so few timed calls that these would set its percentiles. So for it, the slow path only opens
 * the next chunk and leaves the entry to a step; and an exit brings its time along. */
__attribute__((noinline)) static void ask_for_room(void)
{
    struct step step;
    bool is_full = step_enter(&step) && !step_has_room(&step, JUMP_ROOM) &&
                   step.segment != track_stub(step.track) && !PEEK(step.track->search.tries);
    step_leave(&step);
    if (is_full && is_worth_recording())
        arch_call_for_kernel(record_slowly, &(struct event){.kind = EVENT_ROOM});
}

/* Once more, for an entry that is unusual: also one far from the top frame, as below a large one.
 */
void enter_otherwise(uint32_t id, uintptr_t frame, bool has_argument, uint64_t argument)
{
    struct step step;
    bool done = false;
    if (is_untimed(id))
        ask_for_room();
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
        return (frame_links(step->top) < CHAIN_LINKS_MAX || end_link(step, kind)) &&
               push_target(step, target, argument, marks);
    }
    if (!choose_time(step, frame_id(step->top), step->top - 1, true, NULL))
        return false;
    do
        if (!end_link(step, kind))
            return false;
    while (frame_is_rest_of_chain(step->top, key));
    return true;
}

/* For what record_exit() and record_jump() cannot finish. */
INLINE void leave(uint32_t id, uintptr_t frame, enum fdr_function_kind kind, uint32_t target,
                  uint64_t argument)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        if (LIKELY(step_is_at(&step, id, frame)))
            done = jump_or_end_chain(&step, kind, target, argument);
        else
            done = pass_exit(&step, track_key(step.track, frame));
    }
    step_leave(&step);
    if (LIKELY(done) || !is_worth_recording() || has_no_open_call())
        return;
    struct event event = {.kind = kind == FDR_EXIT ? EVENT_EXIT : EVENT_TAIL,
                          .id = id,
                          .frame = frame,
                          .argument = &argument,
                          .target = target,
                          .ticks = is_untimed(id) ? ticks_now() : 0};
    arch_call_for_kernel(record_slowly, &event);
}

void exit_otherwise(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    if (LIKELY(!PEEK(recipes_by_id)) || !end_chain_with_values(id, frame, saved))
        leave(id, frame, FDR_EXIT, 0, 0);
}

void jump_otherwise(uint32_t id, uintptr_t frame, uint32_t target, uint64_t argument)
{
    if (is_untimed(target % ID_LIMIT))
        ask_for_room();
    leave(id, frame, FDR_TAIL_EXIT, target, argument);
}

void record_end_of_link(uint32_t id, uintptr_t frame, enum fdr_function_kind kind)
{
    struct step step;
    bool done = step_enter(&step) && step_take_time(&step, false) && end_link(&step, kind);
    step_leave(&step);
    struct event event = {
        .kind = kind == FDR_EXIT ? EVENT_LINK_EXIT : EVENT_LINK_TAIL, .id = id, .frame = frame};
    if (!done)
        arch_call_for_kernel(record_slowly, &event);
}
