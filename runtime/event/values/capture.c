#include "runtime/event/values/capture.h"

#include "runtime/event/slow/slow.h"

const struct recipe *_Atomic *_Atomic recipes_by_id;

uint32_t id_at_exit(uintptr_t frame)
{
    if (PEEK(process.has_fibers) && top_at(frame).above > NEAR_BYTES && is_worth_recording())
        arch_call_for_kernel(record_slowly, &(struct event){.kind = EVENT_NOTHING, .frame = frame});
    return id_at(frame);
}

void values_write_slowly(struct reading reading, uint32_t id, enum fdr_payload kind)
{
    if (!is_worth_recording() ||
        (kind == FDR_PAYLOAD_RESULTS ? id_at_exit(reading.frame) : id_at(reading.frame)) != id)
        return;
    while (reading.next < reading.end) {
        char bytes[QUICK_PAYLOAD];
        struct payload payload = {
            FDR_CUSTOM_EVENT, kind, 0, bytes, NULL, values_encode(&reading, bytes), 0};
        struct event event = {.kind = EVENT_PAYLOAD, .frame = reading.frame, .payload = &payload};
        arch_call_for_kernel(record_slowly, &event);
    }
}

void values_write_results_of(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    const struct recipe *recipe = recipe_of(id);
    if (recipe)
        values_write_results(recipe, id, frame, saved);
}

bool values_are_below_in_chain(uint32_t id, uintptr_t frame)
{
    if (id_at(frame) != id || !is_worth_recording())
        return false;
    const struct frame *top = top_at(frame).frame;
    for (uint32_t links = frame_links(top); links; links--)
        if (has_values(frame_id(top - links)))
            return true;
    return false;
}
