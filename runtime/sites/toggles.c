#include "runtime/sites/toggles.h"

#include "runtime/event/track.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/detours/detoured.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/module.h"
#include "runtime/sites/tails.h"

#include <errno.h>

static bool left_exits_on;

bool toggles_left_exits_on(void)
{
    return left_exits_on;
}

/* Stops recording the entries of what goes off. Returns whether anything does. */
static bool plan(struct module *module)
{
    uint32_t first_id = module->library->first_id;
    bool going_off = false;
    for (uint32_t function = module->dirty_first; function < module->dirty_end; function++) {
        uint32_t id = first_id + function;
        bool on = choice_is_on(id_tables->choices[id]);
        if (on && !live_groups(&module->code, function))
            tails_prepare(module, function);
        id_tables->groups[id] = on                                     ? LIVE_ALL
                                : choices_keep_ready(module, function) ? LIVE_READY
                                                                       : 0;
        if (!on && live_groups(&module->code, function)) {
            process.ids[id] &= (uint16_t)~(ID_RECORDED | ID_UNTIMED);
            going_off = true;
        }
    }
    return going_off;
}

static void keep_exits(uint32_t id)
{
    left_exits_on |= !(id_tables->groups[id] & LIVE_ALL);
    id_tables->groups[id] |= LIVE_EXITS;
}

static void report(struct module *module, const char *failure)
{
    struct live_code *code = &module->code;
    if (code->refused > module->refusals_told)
        warning("%u functions of %s are not traced, such as %s: %s was refused because %s; "
                "`luge sleds` checks the file",
                code->refused - module->refusals_told, module->path,
                sled_map_name(&module->map, code->refused_function),
                module->file ? "a detour" : "a sled", code->refusal);
    module->refusals_told = code->refused;
    if (code->stuck > module->stuck_told)
        warning("%u functions of %s stay off: their detours can go in only while the process has "
                "one thread; start sooner, if need be with off=1, or use `luge attach`",
                code->stuck - module->stuck_told, module->path);
    module->stuck_told = code->stuck;
    if (module->trouble_told || !(failure || code->event_refusal || code->disturbed))
        return;
    module->trouble_told = true;
    if (failure)
        warning("%s is not traced: %s", module->path, failure);
    else if (code->event_refusal)
        warning("some events of %s are not traced: %s", module->path, code->event_refusal);
    else
        warning("%u sleds of %s stay off: a debugger or another tracer has changed them",
                code->disturbed, module->path);
}

static void start_recording(const struct module *module)
{
    for (uint32_t function = module->dirty_first; function < module->dirty_end; function++) {
        uint32_t id = module->library->first_id + function;
        if (live_entry_may_repeat(&module->code, function))
            id_tables->repeats[id] = true;
        if (id_tables->groups[id] & live_groups(&module->code, function) & LIVE_ENTRIES)
            POKE(process.ids[id], PEEK(process.ids[id]) | ID_RECORDED);
    }
}

/* A call is recorded only if its exit will be: exits go on before the id's flag, and stay on after
 * it for every call that is open. step_claim_frame() is the other side. */
int toggles_apply(void)
{
    bool dirty = false, going_off = false;
    FOR_EACH_MODULE(module) {
        dirty |= module->dirty_end != 0;
        going_off |= plan(module);
    }
    if (!dirty)
        return 0;
    left_exits_on = false;
    if (going_off && process.recording) {
        live_synchronize();
        tracks_for_each_open_id(keep_exits);
    }
    int error = 0;
    FOR_EACH_MODULE(module) {
        module->code.is_alone = module->file && module->dirty_end && detoured_is_alone(module);
        const char *failure =
            live_switch(&module->code, id_tables->groups + module->library->first_id,
                        module->dirty_first, module->dirty_end);
        report(module, failure);
        error = failure ? -EPERM : error;
    }
    live_synchronize();
    FOR_EACH_MODULE(module) {
        start_recording(module);
        module->dirty_first = module->dirty_end = 0;
    }
    return error;
}
