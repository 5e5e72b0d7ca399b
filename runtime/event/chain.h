/* The steps of tail calls. A call that jumps to a recorded function keeps its frame, and the
 * target's goes on top of it with the same key. Such frames are a chain, and end together.
 *
 * The tail sled writes the target's entry, so that no signal or toggle can come between the two,
 * and the target's own entry sled then writes nothing. */
#ifndef RUNTIME_EVENT_CHAIN_H
#define RUNTIME_EVENT_CHAIN_H

#include "runtime/event/step.h"
#include "runtime/event/targets.h"

/* Beyond this many jumps, each target takes the place of the call that jumps to it. */
enum { CHAIN_LINKS_MAX = 31 };

enum { JUMP_ROOM = FDR_JUMP_SIZE + sizeof(struct fdr_function) + ARGUMENT_SIZE };

/* Whether this entry has been written by the tail sled that led to it. */
INLINE bool frame_take_arrival(struct frame *top, uint32_t id, uint64_t key)
{
    uint32_t word = PEEK(top->id);
    if (top->key != key || frame_id(top) != id || !(word & FRAME_AWAITED))
        return false;
    POKE(top->id, word & ~FRAME_AWAITED);
    return true;
}

/* Whether the frame is what remains of a chain whose last call has just ended. */
INLINE bool frame_is_rest_of_chain(const struct frame *top, uint64_t key)
{
    return PEEK(top->id) & FRAME_JUMPED && top->key == key;
}

/* Comes before a frame is ended, as nothing else then shows that the one below has jumped. */
INLINE void frame_leave_chain(struct frame *top)
{
    if (frame_links(top))
        POKE(top[-1].id, PEEK(top[-1].id) | FRAME_JUMPED);
}

INLINE void step_write_note(struct step *step, enum fdr_note note, uint32_t count)
{
    struct fdr_tsc_wrap *record = step_append(step, sizeof *record);
    *record = fdr_note(step->now, note, count);
    record->is_untimed = step->is_untimed;
    step_take_delta(step);
}

/* The exit of the top frame, whether or not it has jumped. It takes up to FDR_METADATA_SIZE. */
INLINE void step_write_end(struct step *step, enum fdr_function_kind kind)
{
    uint32_t id = frame_id(step->top);
    if (PEEK(step->top->id) & FRAME_JUMPED) {
        step_write_note(step, fdr_note_of_end(kind), id);
        step->progress -= PROGRESS_DEPTH;
    } else {
        step_write_exit(step, id, kind);
    }
}

/* Writes the top frame's jump, and pushes the target, which must have been claimed. */
INLINE void step_jump(struct step *step, uint32_t target, uint64_t argument, uint32_t marks)
{
    struct frame *caller = step->top;
    if (!(PEEK(caller->id) & FRAME_JUMPED)) {
        /* If it proves too short, the jump is taken back with its entry. */
        if (step_can_take_back(step, caller))
            caller->to += FDR_JUMP_SIZE;
        step_write_note(step, FDR_NOTE_JUMP, 1);
        step_write_function(step, frame_id(caller), FDR_TAIL_EXIT);
    }
    uint32_t id = target % ID_LIMIT;
    step_push_call(step, id, caller->key, target & TARGET_TAKES_ARGUMENT ? &argument : NULL);
    POKE(step->top->id,
         id | marks | FRAME_AWAITED | (frame_links(caller) + 1) << FRAME_LINKS_SHIFT);
}

/* A trigger cannot judge a call that ends unseen, and has to say so. */
INLINE void note_unseen_end(const struct track *track, uint32_t id, enum fdr_function_kind kind)
{
    uint16_t flags = PEEK(process.ids[id]);
    if (kind != FDR_TAIL_EXIT || !(flags & ID_WATCHED))
        return;
    _Atomic bool *unseen =
        &PEEK(track->sink)->pool.header->outcome.ends_unseen[flags >> ID_TRIGGER_SHIFT];
    if (!PEEK(*unseen))
        POKE(*unseen, true);
}

#endif
