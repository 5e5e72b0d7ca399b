/* Functions of the program's that sleds call instead of the recording, or beside it. */
#ifndef RUNTIME_EVENT_HANDLERS_H
#define RUNTIME_EVENT_HANDLERS_H

#include "patcher/sled_map.h"
#include "runtime/event/process.h"

typedef void call_handler(int32_t id, enum sled_kind kind);
typedef void argument_handler(int32_t id, enum sled_kind kind, uint64_t argument);

struct handlers {
    call_handler *_Atomic call;
    argument_handler *_Atomic argument;
    const uint32_t *packed_ids; /* What handlers get for each of our ids; or 0 if they get none. */
    _Atomic bool alone;         /* Sleds have nothing to do but call these. */
    void (*_Atomic custom)(void *, size_t);
    void (*_Atomic typed)(size_t, const void *, size_t);
    _Atomic bool logger_is_set; /* See `needs_logger` in struct sink. */
    _Atomic bool also_record;
};

extern HIDDEN struct handlers handlers;

/* While a handler runs on this thread: the frame that it was called for, or else 0. Under LLVM
 * small functions have no sleds, so a handler need not be marked. Here they do, and what a handler
 * calls must not call it again. Unlike a flag, a frame is harmless after a longjmp. */
extern HIDDEN THREAD_LOCAL volatile uintptr_t handler_frame;

/* Routes sleds by the handlers and the sink as they are now. Async-signal-safe. */
HIDDEN void handlers_update(void);

struct sled_event {
    uint32_t id;
    enum sled_kind kind;
    uint64_t argument;
    uintptr_t frame;
};

static inline bool handlers_want(enum sled_kind kind, uintptr_t frame)
{
    return frame >= handler_frame &&
           (PEEK(handlers.call) || (kind == SLED_ENTRY_WITH_ARGUMENT && PEEK(handlers.argument)));
}

/* Takes a struct sled_event. */
HIDDEN void handlers_call(void *event);

#endif
