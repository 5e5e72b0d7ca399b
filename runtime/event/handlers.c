#include "runtime/event/handlers.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/slow/slow.h"

#include <errno.h>

/* Acquires what the program did before it set the handler. */
#define HANDLER(name) atomic_load_explicit(&handlers.name, memory_order_acquire)

struct handlers handlers;
THREAD_LOCAL volatile uintptr_t handler_frame;

void handlers_update(void)
{
    struct sink *sink = sink_hold();
    handlers.also_record = !sink || !sink->needs_logger || handlers.logger_is_set;
    handlers.alone =
        (handlers.call || handlers.argument) && (!PEEK(process.recording) || !handlers.also_record);
    process.diverted = handlers.call || handlers.argument || !handlers.also_record;
    process.is_lean = sink && !sink->min_ticks && !process.diverted && !ticks_correction;
    sink_drop(sink);
}

void handlers_call(void *pointer)
{
    const struct sled_event *event = pointer;
    uint32_t id = handlers.packed_ids[event->id];
    if (!id)
        return;
    bool has_argument = event->kind == SLED_ENTRY_WITH_ARGUMENT;
    argument_handler *argument = has_argument ? HANDLER(argument) : NULL;
    call_handler *call = HANDLER(call);
    int error = errno;
    handler_frame = event->frame;
    if (argument)
        argument((int32_t)id, event->kind, event->argument);
    else if (call)
        call((int32_t)id, has_argument ? SLED_ENTRY : event->kind);
    handler_frame = 0;
    errno = error;
}

static void record_user_payload(enum fdr_metadata_type record, size_t type, const void *data,
                                size_t size)
{
    if (is_worth_recording())
        record_payload(&(struct payload){record, FDR_PAYLOAD_USER, (uint16_t)type, data, NULL,
                                         data ? size : 0, 0});
}

/* An event is the program's own request, so one from within a handler is delivered too. Returns
 * what `handler_frame` is to be afterwards. */
static uintptr_t enter_event_handler(void *frame)
{
    uintptr_t outer = handler_frame;
    if ((uintptr_t)frame < outer)
        return outer;
    handler_frame = (uintptr_t)frame;
    return 0;
}

void hook_custom_event(const void *data, size_t size)
{
    void (*handler)(void *, size_t) = HANDLER(custom);
    int error = errno;
    if (handler) {
        uintptr_t outer = enter_event_handler(__builtin_dwarf_cfa());
        handler((void *)data, size);
        handler_frame = outer;
    } else {
        record_user_payload(FDR_CUSTOM_EVENT, 0, data, size);
    }
    errno = error;
}

void hook_typed_event(size_t type, const void *data, size_t size)
{
    void (*handler)(size_t, const void *, size_t) = HANDLER(typed);
    int error = errno;
    if (handler) {
        uintptr_t outer = enter_event_handler(__builtin_dwarf_cfa());
        handler(type, data, size);
        handler_frame = outer;
    } else {
        record_user_payload(FDR_TYPED_EVENT, type, data, size);
    }
    errno = error;
}
