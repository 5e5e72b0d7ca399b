/* XRay's ids, and its calls that switch sleds. */
#include "runtime/entry/hooks.h"
#include "runtime/entry/public.h"
#include "runtime/entry/xray/messages.h"
#include "runtime/session/control.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/modules.h"

#include <errno.h>

static int refresh(void *unused)
{
    (void)unused;
    return modules_update(NULL, NULL);
}

void __xray_init(void)
{
    if (modules_are_watched())
        return;
    hooks_resolve(NULL);
    locked_call(refresh, NULL);
}

int32_t __xray_pack_id(int32_t function, int32_t object)
{
    return (int32_t)((uint32_t)object << XRAY_FUNCTION_BITS |
                     (uint32_t)__xray_unpack_function_id(function));
}

int32_t __xray_unpack_function_id(int32_t id)
{
    return id & ((1 << XRAY_FUNCTION_BITS) - 1);
}

int32_t __xray_unpack_object_id(int32_t id)
{
    return (int32_t)((uint32_t)id >> XRAY_FUNCTION_BITS);
}

/* Takes no lock once the modules are known: handlers ask for addresses at every event. */
static struct module *loaded_object(int32_t object)
{
    __xray_init();
    const struct library *library = modules_library((uint32_t)object);
    return library ? library->module : NULL;
}

size_t __xray_num_objects(void)
{
    __xray_init();
    return modules_object_count();
}

size_t __xray_max_function_id_in_object(int32_t object)
{
    __xray_init();
    locked_call(refresh, NULL);
    const struct module *module = loaded_object(object);
    return module ? module->map.function_count : 0;
}

size_t __xray_max_function_id(void)
{
    const struct module *module = loaded_object(0);
    return module ? module->map.function_count : 0;
}

uintptr_t __xray_function_address_in_object(int32_t function, int32_t object)
{
    const struct module *module = loaded_object(object);
    if (!module || function < 1 || (uint32_t)function > module->map.function_count)
        return 0;
    return module->code.base + module->map.functions[function - 1].address;
}

uintptr_t __xray_function_address(int32_t id)
{
    return __xray_function_address_in_object(__xray_unpack_function_id(id),
                                             __xray_unpack_object_id(id));
}

struct patch {
    int (*choose)(void *);
    int32_t object, function;
    bool on;
};

static int choose_all(void *pointer)
{
    const struct patch *patch = pointer;
    return choices_switch(&(struct switch_request){.on = patch->on});
}

static struct module *object_to_patch(int32_t object)
{
    struct module *module = loaded_object(object);
    if (!module)
        xray_say("nothing is switched: no loaded object has the id %d", object);
    return module;
}

static int choose_object(void *pointer)
{
    const struct patch *patch = pointer;
    struct module *module = object_to_patch(patch->object);
    if (module)
        choices_set(module, 0, module->map.function_count, patch->on);
    return module ? 0 : -ENOENT;
}

static int choose_function(void *pointer)
{
    const struct patch *patch = pointer;
    struct module *module = object_to_patch(patch->object);
    if (!module)
        return -ENOENT;
    if (!__xray_function_address_in_object(patch->function, patch->object)) {
        xray_say("nothing is switched: object %d has no function %d", patch->object,
                 patch->function);
        return -ENOENT;
    }
    choices_set(module, (uint32_t)patch->function - 1, (uint32_t)patch->function, patch->on);
    return 0;
}

static int update(void *patch)
{
    modules_want_hooks();
    return modules_update(((struct patch *)patch)->choose, patch);
}

static XRayPatchingStatus apply(int (*choose)(void *), int32_t object, int32_t function, bool on)
{
    __xray_init();
    return locked_call(update, &(struct patch){choose, object, function, on}) < 0 ? FAILED
                                                                                  : SUCCESS;
}

XRayPatchingStatus __xray_patch(void)
{
    return apply(choose_all, 0, 0, true);
}

XRayPatchingStatus __xray_unpatch(void)
{
    return apply(choose_all, 0, 0, false);
}

XRayPatchingStatus __xray_patch_object(int32_t object)
{
    return apply(choose_object, object, 0, true);
}

XRayPatchingStatus __xray_unpatch_object(int32_t object)
{
    return apply(choose_object, object, 0, false);
}

XRayPatchingStatus __xray_patch_function_in_object(int32_t function, int32_t object)
{
    return apply(choose_function, object, function, true);
}

XRayPatchingStatus __xray_unpatch_function_in_object(int32_t function, int32_t object)
{
    return apply(choose_function, object, function, false);
}

XRayPatchingStatus __xray_patch_function(int32_t id)
{
    return apply(choose_function, __xray_unpack_object_id(id), __xray_unpack_function_id(id), true);
}

XRayPatchingStatus __xray_unpatch_function(int32_t id)
{
    return apply(choose_function, __xray_unpack_object_id(id), __xray_unpack_function_id(id),
                 false);
}
