/* Records the values of the functions that have ID_VALUES. Each payload is a step of its own, which
 * reads no clock. Context: a hook. */
#ifndef RUNTIME_EVENT_VALUES_CAPTURE_H
#define RUNTIME_EVENT_VALUES_CAPTURE_H

#include "runtime/event/values/encode.h"

#pragma GCC visibility push(hidden)

/* By id, and set before ID_VALUES. A recipe is never freed. NULL until a function has one. */
extern const struct recipe *_Atomic *_Atomic recipes_by_id;

INLINE bool has_values(uint32_t id)
{
    return PEEK(process.ids[id]) & ID_VALUES;
}

/* NULL if it has none. */
INLINE const struct recipe *recipe_of(uint32_t id)
{
    const struct recipe *_Atomic *recipes =
        atomic_load_explicit(&recipes_by_id, memory_order_acquire);
    return recipes && has_values(id) ? atomic_load_explicit(&recipes[id], memory_order_acquire)
                                     : NULL;
}

/* The top frame of the track that an event at `frame` belongs to. */
struct top {
    const struct frame *frame; /* NULL if there is none. */
    uint64_t above;            /* How far above the event it lies. */
};

INLINE struct top top_of_track(const struct track *track, uintptr_t frame)
{
    if (UNLIKELY(!track))
        return (struct top){NULL, UINT64_MAX};
    uint32_t depth = track_depth(track);
    const struct frame *top = PEEK(track->frames) + depth;
    return (struct top){top, top->key - track_key(track, frame)};
}

/* It takes no step, so that the trampolines go on turning back the exits of what is left out. */
INLINE struct top top_at(uintptr_t frame)
{
    struct top top = top_of_track(track_current(), frame);
    /* That track stays for a while when the child has gone. */
    struct top childs = top_of_track(self.vfork_child, frame);
    return top.above && !childs.above ? childs : top;
}

/* The id of the top frame, if that is the event's own; otherwise 0. */
INLINE uint32_t id_at(uintptr_t frame)
{
    struct top top = top_at(frame);
    return top.above ? 0 : frame_id(top.frame);
}

/* For an exit, which may be the first event since a switch of stacks. */
uint32_t id_at_exit(uintptr_t frame);

void values_write_slowly(struct reading reading, uint32_t id, enum fdr_payload kind);

/* Writes nothing unless the call is the top frame. */
INLINE void values_write(struct reading reading, uint32_t id, enum fdr_payload kind)
{
    while (reading.next < reading.end) {
        struct step step;
        uint32_t first = reading.next;
        bool done = LIKELY(step_enter(&step)) && LIKELY(step_is_at(&step, id, reading.frame)) &&
                    LIKELY(step_has_room(&step, POOL_HOLE_SIZE));
        if (LIKELY(done)) {
            bool can_take_back = step.top->to == progress_end(step.progress);
            struct fdr_event *event = step_append(&step, sizeof *event);
            reading.now = step.top->start;
            uint32_t size = values_encode(&reading, (char *)(event + 1));
            *event = (struct fdr_event){FDR_CUSTOM_EVENT, (int32_t)size, 0, 0, (uint8_t)kind, size};
            step_append(&step, size);
            /* If the call proves too short, its values are taken back with it. */
            if (can_take_back)
                step.top->to = progress_end(step.progress);
            done = step_commit(&step);
        }
        step_leave(&step);
        if (UNLIKELY(!done)) {
            reading.next = first;
            values_write_slowly(reading, id, kind);
            return;
        }
    }
}

INLINE void values_write_arguments(const struct recipe *recipe, uint32_t id, uintptr_t frame,
                                   const uintptr_t *saved)
{
    values_write((struct reading){recipe, frame, saved, 0, 0, recipe->argument_count, NULL}, id,
                 FDR_PAYLOAD_ARGUMENTS);
}

/* `saved` is NULL for a call that goes on in untraced code. */
INLINE void values_write_results(const struct recipe *recipe, uint32_t id, uintptr_t frame,
                                 const uintptr_t *saved)
{
    values_write((struct reading){recipe, frame, saved, 0, recipe->argument_count,
                                  recipe->capture_count, NULL},
                 id, FDR_PAYLOAD_RESULTS);
}

/* The same for any id, and not inline. */
void values_write_results_of(uint32_t id, uintptr_t frame, const uintptr_t *saved);

/* Whether the top frame is this call, and a call that has jumped to it has values. */
bool values_are_below_in_chain(uint32_t id, uintptr_t frame);

#pragma GCC visibility pop

#endif
