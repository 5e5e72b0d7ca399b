/* The usual entry and exit of a function whose values are all plain registers: one step writes the
 * event and its payload. Each returns false, having written nothing, for any other event. */
#ifndef RUNTIME_EVENT_VALUES_QUICK_H
#define RUNTIME_EVENT_VALUES_QUICK_H

#include "runtime/event/timing/samples.h"
#include "runtime/event/values/capture.h"

INLINE uint32_t room_for_registers(uint32_t count)
{
    return count ? (uint32_t)(sizeof(struct fdr_event) + sizeof(struct fdr_values_head)) +
                       count * NUMBER_ROOM
                 : 0;
}

_Static_assert(sizeof(struct fdr_values_head) + (size_t)QUICK_CAPTURES_MAX * NUMBER_ROOM <=
                   QUICK_PAYLOAD,
               "a signal handler leaves room for them");

INLINE void step_write_registers(struct step *step, const struct recipe *recipe, uint32_t first,
                                 uint32_t count, const uintptr_t *saved, enum fdr_payload kind)
{
    if (!count)
        return;
    uint32_t room = room_for_registers(count), size = room - (uint32_t)sizeof(struct fdr_event);
    struct fdr_event *event = step_append(step, room);
    *event = (struct fdr_event){FDR_CUSTOM_EVENT, (int32_t)size, 0, 0, (uint8_t)kind, size};
    struct fdr_values_head *head = (void *)(event + 1);
    *head = (struct fdr_values_head){recipe->key, (uint8_t)first};
    char *at = (char *)(head + 1);
    for (const struct capture *capture = recipe->captures + first; count--; capture++)
        at = put_register(at, capture, saved);
}

INLINE bool enter_with_registers(const struct recipe *recipe, uint32_t id, uintptr_t frame,
                                 const uintptr_t *saved)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint64_t key = track_key(step.track, frame);
        uint32_t count = recipe->argument_count, room = room_for_registers(count);
        step_read_clock(&step);
        if (LIKELY(step_is_near(&step, key) && step_can_push(&step) && !step_is_sample(&step) &&
                   step_fits(&step, (uint32_t)sizeof(struct fdr_function) + room) &&
                   step_claim_frame(&step, id))) {
            step_push(&step, id, FDR_ENTER, key, 0, room);
            step_write_registers(&step, recipe, 0, count, saved, FDR_PAYLOAD_ARGUMENTS);
            done = step_commit(&step);
        }
    }
    step_leave(&step);
    return done;
}

INLINE bool exit_with_registers(const struct recipe *recipe, uint32_t id, uintptr_t frame,
                                const uintptr_t *saved)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint32_t first = recipe->argument_count, count = recipe->capture_count - first;
        step_read_clock(&step);
        if (LIKELY(step.top->key == track_key(step.track, frame) && PEEK(step.top->id) == id &&
                   !step_is_sample(&step) && !step_is_notable(&step, id) &&
                   step_fits(&step, step.track->exit_room + room_for_registers(count)))) {
            if (step_is_too_short(&step)) {
                step_take_back(&step);
            } else {
                step_write_registers(&step, recipe, first, count, saved, FDR_PAYLOAD_RESULTS);
                step_write_exit(&step, id, FDR_EXIT);
            }
            done = step_commit_pop(&step);
        }
    }
    step_leave(&step);
    return done;
}

#endif
