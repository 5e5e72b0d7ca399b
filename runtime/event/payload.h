/* Events that carry bytes: a scope's detail, marks, counters, and XRay's custom and typed events.
 */
#ifndef RUNTIME_EVENT_PAYLOAD_H
#define RUNTIME_EVENT_PAYLOAD_H

#include "runtime/event/step.h"
#include "runtime/event/untraced.h"

#include <sys/param.h>

/* Its bytes are the head and then the tail. */
struct payload {
    enum fdr_metadata_type type;
    enum fdr_payload kind;
    uint16_t event_type;
    const void *head, *tail;
    size_t head_size, tail_size;
};

/* What a step may write if a signal interrupts it. More goes the slow way. */
enum { QUICK_PAYLOAD = POOL_HOLE_SIZE - sizeof(struct fdr_function) - sizeof(struct fdr_event) };

INLINE bool is_quick(const struct payload *payload)
{
    return payload->head_size + payload->tail_size <= QUICK_PAYLOAD;
}

/* The room that it takes in a segment, if at most `most` bytes of it are kept. */
INLINE uint32_t payload_room(const struct payload *payload, uint32_t most)
{
    size_t size = MIN(payload->head_size + payload->tail_size, most);
    return (uint32_t)(sizeof(struct fdr_event) + MAX(size, 1));
}

INLINE void step_write_payload(struct step *step, const struct payload *payload, uint32_t room)
{
    size_t size = room - sizeof(struct fdr_event), given = payload->head_size + payload->tail_size;
    size_t head = MIN(payload->head_size, size), tail = MIN(payload->tail_size, size - head);
    struct fdr_event *event = step_append(step, room);
    *event = (struct fdr_event){(uint8_t)payload->type,         (int32_t)size,
                                (int32_t)step_take_delta(step), payload->event_type,
                                (uint8_t)payload->kind,         (uint32_t)MIN(given, UINT32_MAX)};
    char *bytes = (char *)(event + 1);
    *bytes = '\0';
    if (head)
        untraced_memcpy(bytes, payload->head, head);
    if (tail)
        untraced_memcpy(bytes + head, payload->tail, tail);
}

#endif
