#include "runtime/entry/xray/handlers.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/slow.h"
#include "runtime/os/lock.h"
#include "runtime/session/session.h"

#include <errno.h>
#include <stdlib.h>

struct handlers handlers;

void handlers_logger(int32_t id, XRayEntryType kind)
{
    (void)id, (void)kind;
}

void handlers_update(void)
{
    struct session *session = session_hold();
    handlers.also_record = !session || session->origin != FROM_XRAY || handlers.logger_is_set;
    handlers.alone =
        (handlers.call || handlers.argument) && (!PEEK(process.recording) || !handlers.also_record);
    session_drop(session);
    process.diverted = handlers.call || handlers.argument || !handlers.also_record;
}

void handlers_call(void *pointer)
{
    const struct sled_event *event = pointer;
    uint32_t id = handlers.packed_ids[event->id];
    if (!id)
        return;
    bool has_argument = event->kind == SLED_ENTRY_WITH_ARGUMENT;
    argument_handler *argument = has_argument ? PEEK(handlers.argument) : NULL;
    call_handler *call = PEEK(handlers.call);
    int error = errno;
    /* The kinds of sleds and of XRay's entries have the same numbers. */
    if (argument)
        argument((int32_t)id, LOG_ARGS_ENTRY, event->argument);
    else if (call)
        call((int32_t)id, has_argument ? ENTRY : (XRayEntryType)event->kind);
    errno = error;
}

int __xray_set_handler(call_handler *handler)
{
    handlers.logger_is_set = handler == handlers_logger;
    handlers.call = handler == handlers_logger ? NULL : handler;
    handlers_update();
    return 1;
}

int __xray_remove_handler(void)
{
    return __xray_set_handler(NULL);
}

int __xray_set_handler_arg1(argument_handler *handler)
{
    handlers.argument = handler;
    handlers_update();
    return 1;
}

int __xray_remove_handler_arg1(void)
{
    return __xray_set_handler_arg1(NULL);
}

int __xray_set_customevent_handler(void (*handler)(void *, size_t))
{
    handlers.custom = handler;
    return 1;
}

int __xray_remove_customevent_handler(void)
{
    return __xray_set_customevent_handler(NULL);
}

int __xray_set_typedevent_handler(void (*handler)(size_t, const void *, size_t))
{
    handlers.typed = handler;
    return 1;
}

int __xray_remove_typedevent_handler(void)
{
    return __xray_set_typedevent_handler(NULL);
}

static void record_user_payload(enum fdr_metadata_type record, size_t type, const void *data,
                                size_t size)
{
    if (is_worth_recording())
        record_payload(&(struct payload){record, FDR_PAYLOAD_USER, (uint16_t)type, data, NULL,
                                         data ? size : 0, 0});
}

void hook_custom_event(const void *data, size_t size)
{
    void (*handler)(void *, size_t) = PEEK(handlers.custom);
    int error = errno;
    if (handler)
        handler((void *)data, size);
    else
        record_user_payload(FDR_CUSTOM_EVENT, 0, data, size);
    errno = error;
}

void hook_typed_event(size_t type, const void *data, size_t size)
{
    void (*handler)(size_t, const void *, size_t) = PEEK(handlers.typed);
    int error = errno;
    if (handler)
        handler(type, data, size);
    else
        record_user_payload(FDR_TYPED_EVENT, type, data, size);
    errno = error;
}

void __xray_emit_custom_event(const void *data, size_t size)
{
    hook_custom_event(data, size);
}

void __xray_emit_typed_event(size_t type, const void *data, size_t size)
{
    hook_typed_event(type, data, size);
}

static int register_type(void *name)
{
    static struct type {
        struct type *older;
        int number;
        char name[];
    } *newest;
    for (const struct type *type = newest; type; type = type->older)
        if (!strcmp(type->name, name))
            return type->number;
    struct type *type = malloc(sizeof *type + strlen(name) + 1);
    if (!type)
        return -ENOMEM;
    *type = (struct type){newest, newest ? newest->number + 1 : 0};
    memcpy(type->name, name, strlen(name) + 1);
    newest = type;
    return type->number;
}

uint16_t __xray_register_event_type(const char *name)
{
    return (uint16_t)locked_call(register_type, (void *)(name ? name : ""));
}

/* A library that was linked with LLVM's -fxray-shared stub imports these. Luge finds and patches it
 * like any other, so only the stub's event trampolines ever run. */
EXPORT void (*_ZN6__xray19XRayPatchedFunctionE)(void);
EXPORT void (*_ZN6__xray13XRayArgLoggerE)(void);
EXPORT void (*_ZN6__xray22XRayPatchedCustomEventE)(const void *, size_t) = hook_custom_event;
EXPORT void (*_ZN6__xray21XRayPatchedTypedEventE)(size_t, const void *, size_t) = hook_typed_event;

EXPORT int32_t __xray_register_dso(void)
{
    return 1;
}

EXPORT bool __xray_deregister_dso(void)
{
    return true;
}
