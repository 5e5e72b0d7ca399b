/* The handlers that a program sets through XRay's interface. */
#ifndef RUNTIME_ENTRY_XRAY_HANDLERS_H
#define RUNTIME_ENTRY_XRAY_HANDLERS_H

#include "patcher/sled_map.h"
#include "runtime/entry/public.h"
#include "runtime/event/process.h"

typedef void call_handler(int32_t, XRayEntryType);
typedef void argument_handler(int32_t, XRayEntryType, uint64_t);

struct handlers {
    call_handler *_Atomic call; /* NULL also stands for the built-in logger. */
    argument_handler *_Atomic argument;
    const uint32_t *packed_ids; /* By our id; 0 in a file beyond XRay's last object. */
    _Atomic bool alone;         /* Sleds have nothing to do but call these. */
    void (*_Atomic custom)(void *, size_t);
    void (*_Atomic typed)(size_t, const void *, size_t);
    _Atomic bool logger_is_set;
    _Atomic bool also_record; /* An XRay session is fed only by its logger; any other, always. */
};

extern HIDDEN struct handlers handlers;

/* Stands for the recorder among handlers, and is never called. */
HIDDEN void handlers_logger(int32_t id, XRayEntryType kind);

/* Routes sleds by the handlers and the session as they are now. */
HIDDEN void handlers_update(void);

struct sled_event {
    uint32_t id;
    enum sled_kind kind;
    uint64_t argument;
};

static inline bool handlers_want(enum sled_kind kind)
{
    return PEEK(handlers.call) || (kind == SLED_ENTRY_WITH_ARGUMENT && PEEK(handlers.argument));
}

/* Takes a struct sled_event. */
HIDDEN void handlers_call(void *event);

#endif
