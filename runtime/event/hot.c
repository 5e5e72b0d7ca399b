/* What every traced call runs. Built with general registers only, and calls nothing of libc's. */
#include "runtime/event/arch/arch.h"
#include "runtime/event/arch/offsets.h"
#include "runtime/event/handlers.h"
#include "runtime/event/own_work.h"
#include "runtime/event/samples.h"
#include "runtime/event/slow/slow.h"

#define COLD __attribute__((noinline, cold))

_Static_assert(offsetof(struct self, track) == SELF_TRACK &&
                   offsetof(struct track, stack_top) == TRACK_STACK_TOP &&
                   offsetof(struct track, unrecorded_below) == TRACK_UNRECORDED_BELOW &&
                   offsetof(struct process, diverted) == PROCESS_DIVERTED,
               "the trampolines load these");

struct samples samples;

void record_slowly(void *event)
{
    own_work(record_as_own_work, event);
}

/* Two kinds of entry need no system call. One is only a loop's next turn. The other is of a track
 * that found no chunk, and counts its calls until it asks again. */
static bool settle_quickly(uint32_t id, uintptr_t frame)
{
    struct step step;
    bool settled = false;
    if (step_enter(&step)) {
        struct track *track = step.track;
        settled = frame_repeats(step.top, id, track_key(track, frame));
        if (!settled && (settled = track->starved && ticks_now() < track->retry_ticks))
            track_lose_call(track);
    }
    step_leave(&step);
    return settled;
}

COLD static void enter_slowly(uint32_t id, uintptr_t frame, bool has_argument, uint64_t argument)
{
    if (!is_worth_recording() || !(PEEK(process.ids[id]) & ID_RECORDED) ||
        settle_quickly(id, frame))
        return;
    struct event event = {EVENT_ENTRY, id, frame, has_argument ? &argument : NULL, NULL};
    arch_call_for_kernel(record_slowly, &event);
}

COLD static void exit_slowly(uint32_t id, uintptr_t frame, enum fdr_function_kind kind)
{
    if (!is_worth_recording() || (!self.current && !self.vforked))
        return;
    struct event event = {kind == FDR_EXIT ? EVENT_EXIT : EVENT_TAIL, id, frame, NULL, NULL};
    arch_call_for_kernel(record_slowly, &event);
}

INLINE void record_entry(uint32_t id, uintptr_t frame, const uint64_t *argument)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint64_t key = track_key(step.track, frame);
        if (UNLIKELY(--step.track->until_sample < 0))
            step.track->until_sample = samples_take(step.track, id);
        step_read_clock(&step);
        if (LIKELY(
                step_can_push(&step, key) &&
                step_fits(&step, sizeof(struct fdr_function) + (argument ? ARGUMENT_SIZE : 0)))) {
            done = !step_claim_frame(&step, id);
            if (LIKELY(!done)) {
                step_push_call(&step, id, key, argument);
                done = step_commit(&step);
            }
        }
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        enter_slowly(id, frame, argument, argument ? *argument : 0);
}

/* A function that is switched off keeps its exits while a recorded call of it is open. If it is
 * recursive they go on firing at full rate, so the trampolines turn back those that follow. */
INLINE void skip_deeper_exits(const struct step *step)
{
    step->track->unrecorded_below = step->top->key;
    if (UNLIKELY(step->track->segment != step->segment)) /* A handler may have changed the top. */
        step->track->unrecorded_below = 0;
}

INLINE void record_exit(uint32_t id, uintptr_t frame, enum fdr_function_kind kind)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint64_t key = track_key(step.track, frame);
        if (LIKELY(step.top->key == key && PEEK(step.top->id) == id))
            done = step_pop(&step, id, kind) && step_commit_pop(&step);
        else if ((done = key < step.top->key)) /* Its entry was not recorded. */
            skip_deeper_exits(&step);
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        exit_slowly(id, frame, kind);
}

INLINE void record(uint32_t id, uintptr_t frame, enum sled_kind kind, uint64_t argument)
{
    if (kind == SLED_EXIT || kind == SLED_TAIL)
        record_exit(id, frame, kind == SLED_EXIT ? FDR_EXIT : FDR_TAIL_EXIT);
    else
        record_entry(id, frame, kind == SLED_ENTRY ? NULL : &argument);
}

__attribute__((noinline)) static void divert(uint32_t id, uintptr_t frame, enum sled_kind kind,
                                             uint64_t argument)
{
    struct sled_event event = {id, kind, argument, frame};
    if (self.muted)
        return;
    if (handlers_want(kind, frame))
        arch_call_keeping_vectors(handlers_call, &event);
    if (UNLIKELY(PEEK(process.recording)) && PEEK(handlers.also_record))
        record(id, frame, kind, argument);
}

INLINE void hook(uint32_t id, uintptr_t frame, enum sled_kind kind, uint64_t argument)
{
    if (UNLIKELY(PEEK(process.diverted)))
        divert(id, frame, kind, argument);
    else
        record(id, frame, kind, argument);
}

void hook_entry(uint32_t id, uintptr_t frame)
{
    hook(id, frame, SLED_ENTRY, 0);
}

void hook_entry_with_argument(uint32_t id, uintptr_t frame, uint64_t argument)
{
    hook(id, frame, SLED_ENTRY_WITH_ARGUMENT, argument);
}

void hook_exit(uint32_t id, uintptr_t frame)
{
    hook(id, frame, SLED_EXIT, 0);
}

void hook_tail(uint32_t id, uintptr_t frame)
{
    hook(id, frame, SLED_TAIL, 0);
}
