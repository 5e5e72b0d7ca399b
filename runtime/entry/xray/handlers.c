/* The handlers that a program sets through XRay's interface. */
#include "runtime/event/handlers.h"

#include "runtime/entry/xray/logger.h"
#include "runtime/event/arch/arch.h"
#include "runtime/session/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)ENTRY == SLED_ENTRY && (int)EXIT == SLED_EXIT && (int)TAIL == SLED_TAIL &&
                   (int)LOG_ARGS_ENTRY == SLED_ENTRY_WITH_ARGUMENT,
               "handlers get the kind of the sled");

int __xray_set_handler(void (*handler)(int32_t, XRayEntryType))
{
    handlers.logger_is_set = handler == xray_logger_handler;
    handlers.call = handler == xray_logger_handler ? NULL : (call_handler *)handler;
    handlers_update();
    return 1;
}

int __xray_remove_handler(void)
{
    return __xray_set_handler(NULL);
}

int __xray_set_handler_arg1(void (*handler)(int32_t, XRayEntryType, uint64_t))
{
    handlers.argument = (argument_handler *)handler;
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
