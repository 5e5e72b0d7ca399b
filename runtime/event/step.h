/* The writing of one event, shared by the hot path and the slow one. A step makes no call, takes no
 * lock, and commits with one store. A signal handler that interrupts it takes the track over: it
 * freezes the segment and goes on in a new one, and the step, finding that, is done again. */
#ifndef RUNTIME_EVENT_STEP_H
#define RUNTIME_EVENT_STEP_H

#include "runtime/event/track.h"

#define INLINE static inline __attribute__((always_inline))

struct step {
    struct track *track;
    struct pool_segment *segment;
    struct frame *top;
    uint64_t progress;
    uint64_t now;
    uint64_t delta; /* Since the last record. */
    uint32_t level;
    bool took_back;
    bool is_untimed; /* `now` is only the time of the last record. */
};

INLINE void step_load(struct step *step)
{
    step->track->unrecorded_below = 0;
    step->took_back = false;
    step->progress = PEEK(step->segment->progress);
    step->top = PEEK(step->track->frames) + progress_depth(step->progress);
}

/* False if the track is not ready. Either way step_leave() or step_commit() must follow. */
INLINE bool step_enter(struct step *step)
{
    self.level = step->level = self.level + 1;
    step->track = self.track;
    /* In this order: a handler changes the level along with the segment. */
    step->segment = step->track->segment;
    if (UNLIKELY(step->track->level != step->level || step->track->epoch != PEEK(*process.epoch)))
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    step_load(step);
    return true;
}

INLINE void step_leave(const struct step *step)
{
    atomic_signal_fence(memory_order_seq_cst);
    self.level = step->level - 1;
}

INLINE void step_set_clock(struct step *step, uint64_t now)
{
    step->is_untimed = false;
    step->now = now;
    step->delta = now - step->segment->last_ticks;
}

INLINE void step_read_clock(struct step *step)
{
    step_set_clock(step, ticks_now());
}

/* Its records then have a delta of 0. */
INLINE void step_skip_clock(struct step *step)
{
    step_set_clock(step, step->segment->last_ticks);
    step->is_untimed = true;
}

INLINE bool step_has_room(const struct step *step, uint32_t size)
{
    return progress_end(step->progress) + size <= step->segment->limit;
}

/* An event's delta is signed, so the sign bit stays clear in all. */
INLINE bool step_fits(const struct step *step, uint32_t size)
{
    return step_has_room(step, size) && step->now <= step->track->deadline &&
           step->delta <= INT32_MAX && *self.cpu == step->track->cpu;
}

INLINE void *step_append(struct step *step, uint32_t size)
{
    void *at = (char *)step->segment + progress_end(step->progress);
    step->progress += size;
    return at;
}

INLINE uint32_t step_take_delta(struct step *step)
{
    uint32_t delta = (uint32_t)step->delta;
    step->segment->last_ticks = step->now;
    step->delta = 0;
    return delta;
}

INLINE void step_write_function(struct step *step, uint32_t id, enum fdr_function_kind kind)
{
    struct fdr_function *record = step_append(step, sizeof *record);
    *record = fdr_function(id, kind, step_take_delta(step));
}

INLINE bool step_is_near(const struct step *step, uint64_t key)
{
    return step->top->key - key - 1 < step->track->near;
}

/* Whether the top frame is this call's. */
INLINE bool step_is_at(const struct step *step, uint32_t id, uintptr_t frame)
{
    return step->top->key == track_key(step->track, frame) && frame_id(step->top) == id;
}

INLINE bool step_can_push(const struct step *step)
{
    return step->progress < step->track->full_progress;
}

/* Shows the id before asking whether it is on. toggles_apply() does the reverse around a barrier,
 * so it either stops this entry or leaves its exit on. */
INLINE bool step_claim_frame(const struct step *step, uint32_t id)
{
    POKE(step->top[1].id, id);
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(PEEK(process.ids[id]) & ID_RECORDED))
        return true;
    POKE(step->top[1].id, 0);
    return false;
}

/* `extra` bytes of the entry's own follow it. */
INLINE void step_push(struct step *step, uint32_t id, enum fdr_function_kind kind, uint64_t key,
                      uint32_t scope, uint32_t extra)
{
    struct frame *frame = ++step->top;
    frame->key = key;
    frame->start = step->now;
    frame->from = progress_end(step->progress);
    frame->to = frame->from + (uint32_t)sizeof(struct fdr_function) + extra;
    frame->scope = scope;
    step_write_function(step, id, kind);
    step->progress += PROGRESS_CALL + PROGRESS_DEPTH;
}

enum { ARGUMENT_SIZE = sizeof(struct fdr_number) };

INLINE void step_push_call(struct step *step, uint32_t id, uint64_t key, const uint64_t *argument)
{
    step_push(step, id, argument ? FDR_ENTER_WITH_ARGUMENT : FDR_ENTER, key, 0,
              argument ? ARGUMENT_SIZE : 0);
    if (!argument)
        return;
    *(struct fdr_number *)step_append(step, ARGUMENT_SIZE) =
        (struct fdr_number){.type = FDR_CALL_ARGUMENT, .value = *argument};
    if (PEEK(process.keeps_arguments))
        step->top->to = 0; /* So that it cannot be taken back. */
}

/* Whether the frame's entry is the segment's last record. A segment starts later than any frame of
 * an earlier one. */
INLINE bool step_can_take_back(const struct step *step, const struct frame *frame)
{
    return frame->to == progress_end(step->progress) && frame->start >= step->segment->start_ticks;
}

INLINE void step_take_back(struct step *step)
{
    const struct frame *frame = step->top;
    const struct fdr_function *entry = (void *)((char *)step->segment + frame->from);
    step->segment->last_ticks = frame->start - entry->delta;
    step->progress -= frame->to - frame->from + PROGRESS_CALL + PROGRESS_DEPTH;
    step->track->sample_at -= (int32_t)(2 * sizeof *entry);
    step->took_back = true;
}

INLINE bool step_is_too_short(const struct step *step)
{
    return UNLIKELY(step->now - step->top->start < PEEK(process.min_ticks)) &&
           step_can_take_back(step, step->top);
}

INLINE bool step_may_fire(const struct step *step, uint32_t id)
{
    return UNLIKELY(step->now - step->top->start >= PEEK(process.trigger_ticks)) &&
           PEEK(process.ids[id]) & ID_WATCHED;
}

/* Whether the triggers want to hear of the call's end. */
INLINE bool step_is_notable(const struct step *step, uint32_t id)
{
    uint64_t ticks = step->now - step->top->start;
    if (LIKELY(ticks < PEEK(process.least_notable_ticks)))
        return false;
    uint16_t flags = PEEK(process.ids[id]);
    return ticks >= PEEK(process.slow_child_ticks) || step_may_fire(step, id) ||
           (flags & ID_WATCHED &&
            PEEK(process.uncalled_triggers) >> (flags >> ID_TRIGGER_SHIFT) & 1);
}

INLINE void step_write_exit(struct step *step, uint32_t id, enum fdr_function_kind kind)
{
    step_write_function(step, id, kind);
    step->progress -= PROGRESS_DEPTH;
}

/* Ends the top frame at the step's time, if that needs nothing of the slow path. */
INLINE bool step_pop(struct step *step, uint32_t id)
{
    if (UNLIKELY(step_is_notable(step, id)))
        return false;
    if (UNLIKELY(step_is_too_short(step)))
        step_take_back(step);
    else if (LIKELY(step_fits(step, step->track->exit_room)))
        step_write_exit(step, id, FDR_EXIT);
    else
        return false;
    return true;
}

INLINE void step_publish(const struct step *step)
{
    self.progress = step->progress;
    /* Acquired in pool_segment_progress(). */
    atomic_store_explicit(&step->segment->progress, step->progress, memory_order_release);
    /* The next records overwrite the one taken back, and must not show before the lower end does.
     * keep_what_stayed() has the other fence. */
    if (step->took_back)
        atomic_thread_fence(memory_order_release);
}

/* False if a handler froze the segment without this step, which has then to be done again. */
INLINE bool step_commit(const struct step *step)
{
    step_publish(step);
    atomic_signal_fence(memory_order_seq_cst);
    return LIKELY(step->track->segment == step->segment) ||
           PEEK(step->segment->final) == step->progress;
}

INLINE bool step_commit_pop(const struct step *step)
{
    if (UNLIKELY(!step_commit(step)))
        return false;
    POKE(step->top->id, 0);
    return true;
}

#endif
