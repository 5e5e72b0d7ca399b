#include "runtime/event/slow/shadow.h"

#include "runtime/event/chain.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/trigger.h"

#include <signal.h>
#include <sys/param.h>

enum { EXITS_AT_ONCE = 16 };

void shadow_abandon(struct track *track, uint32_t depth)
{
    struct step step;
    while (track_depth(track) > depth) {
        uint32_t count = MIN(track_depth(track) - depth, EXITS_AT_ONCE);
        if (!segment_reserve(track, (1 + count) * FDR_METADATA_SIZE, &step)) {
            segment_owe_exits(track, depth);
            return;
        }
        bool noted = false;
        struct frame *frame = step.top;
        for (; count; count--, step.top--) {
            uint32_t scope = step.top->scope;
            if (scope && scope != SCOPE_ENDED)
                track->scopes = MIN(track->scopes, scope - 1);
            frame_leave_chain(step.top);
            if (!noted && step_is_too_short(&step)) {
                step_take_back(&step);
                step.delta = step.now - step.segment->last_ticks;
            } else {
                if (!noted)
                    step_write_note(&step, FDR_NOTE_ABANDONED, count);
                noted = true;
                step_write_end(&step, FDR_EXIT);
            }
        }
        step_publish(&step);
        for (; frame > step.top; frame--) {
            trigger_check(track, frame, step.now, CHILD_ABANDONED);
            POKE(frame->id, 0);
        }
    }
}

void shadow_settle(struct track *track)
{
    uint32_t level = self.level + 1;
    track->unrecorded_below = 0;
    if (track->level && track->level < level) {
        track_pin(track);
        segment_finish(track);
    }
    track_unpin(track, level);
    track->level = level;
    track->may_be_in_step &= level > 1;

    if (track->starved && ticks_now() >= track->retry_ticks)
        track->starved = false;
    uint32_t depth = track_depth(track), scopes = track->scopes;
    struct step step;
    bool owes =
        track->lost_calls || (track->segment == track_stub(track) && depth < track->logged_depth);
    if (!owes)
        return;
    uint64_t exit_ticks = track->exit_ticks;
    track->exit_ticks = track->owed_ticks ? track->owed_ticks : exit_ticks;
    if (segment_reserve(track, FDR_METADATA_SIZE, &step)) {
        if (track->lost_calls)
            step_write_note(&step, FDR_NOTE_LOST, track->lost_calls);
        step_publish(&step);
        track->lost_calls = 0;
        track->owed_ticks = 0;
        shadow_abandon(track, depth);
        track->scopes = scopes;
    }
    track->exit_ticks = exit_ticks;
}

static bool on_other_stack(const struct track *track, uint64_t key)
{
    return key - track->other_stack <= track->other_stack_size && track->other_stack_size;
}

/* An alternate stack may lie within the thread's own, above the frames that it interrupts. */
uint32_t shadow_depth_above(const struct track *track, uint64_t key)
{
    const struct frame *frames = PEEK(track->frames);
    uint32_t depth = track_depth(track);
    bool elsewhere = on_other_stack(track, key);
    for (; depth; depth--) {
        bool frame_elsewhere = on_other_stack(track, frames[depth].key);
        if (frame_elsewhere == elsewhere ? frames[depth].key > key : elsewhere)
            break;
    }
    return depth;
}

uint32_t shadow_depth_at_event(struct track *track, uint64_t key)
{
    stack_t stack;
    uint32_t depth = shadow_depth_above(track, key);
    if (depth == track_depth(track) || sigaltstack(NULL, &stack))
        return depth;
    track->other_stack = track_key(track, (uintptr_t)stack.ss_sp);
    track->other_stack_size = stack.ss_flags & SS_DISABLE ? 0 : stack.ss_size;
    return shadow_depth_above(track, key);
}
