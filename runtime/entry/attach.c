/* What `luge attach` calls in a process; see fdr/protocol/attach.h. */
#include "fdr/protocol/attach.h"

#include "fdr/protocol/handover.h"
#include "patcher/edits.h"
#include "runtime/entry/hooks.h"
#include "runtime/event/slow/open_calls.h"
#include "runtime/event/slow/thread.h"
#include "runtime/event/untraced.h"
#include "runtime/os/memory.h"
#include "runtime/os/notice.h"
#include "runtime/session/control.h"
#include "runtime/session/end.h"
#include "runtime/session/service.h"
#include "runtime/session/start.h"
#include "runtime/sites/modules.h"
#include "runtime/sites/tails.h"

#include <errno.h>
#include <stdlib.h>

enum { OPEN_CALLS_MAX = 1 << 16 };

static uint64_t token;

struct function_place {
    uint64_t start;
    uint32_t size, id;
};

static int compare_places(const void *a, const void *b)
{
    const struct function_place *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

static int compare_with_place(const void *key, const void *item)
{
    const struct function_place *place = item;
    uint64_t address = *(const uint64_t *)key;
    return address < place->start ? -1 : address - place->start >= place->size;
}

/* Of those that are on, by address. NULL without memory. */
static struct function_place *list_places(size_t *count)
{
    struct function_place *places = calloc(modules_function_count() + 1UL, sizeof *places);
    FOR_EACH_MODULE(module)
        for (uint32_t i = 0; places && i < module->map.function_count; i++)
            if (live_groups(&module->code, i) == LIVE_ALL && module->map.functions[i].size)
                places[(*count)++] = (struct function_place){
                    live_function_address(&module->code, i), module->map.functions[i].size,
                    module->library->first_id + i};
    if (places)
        qsort(places, *count, sizeof *places, compare_places);
    return places;
}

/* Recording begins while the threads are stopped, so that each call is either open or recorded
 * whole. They may hold any lock meanwhile. */
static void begin_with_open_calls(void)
{
    static struct attach_frame *calls;
    size_t count = 0;
    struct function_place *places = list_places(&count);
    if (!calls)
        calls = map_zeros((OPEN_CALLS_MAX + 1) * sizeof *calls);
    if (calls && count) {
        tails_list_functions();
        calls->tid = 0;
        attach_ask(FAVOUR_STACKS, calls, OPEN_CALLS_MAX);
        for (struct attach_frame *call = calls; call->tid; call++) {
            const struct function_place *place =
                bsearch(&call->address, places, count, sizeof *places, compare_with_place);
            call->id = place ? place->id : 0;
        }
        open_calls_set(calls);
    }
    session_unpause();
    attach_ask(FAVOUR_RESUME, NULL, 0);
    free(places);
}

static int join(void *pointer)
{
    const struct attach_request *request = pointer;
    end_if_over();
    if (session_running() || session_stopped())
        return -EALREADY;
    edits_will_undo = edits_are_possible = true;
    token = request->token;
    int error = start_under_attach();
    if (!error)
        begin_with_open_calls();
    edits_are_possible = false;
    return error;
}

/* Returns how many functions are not yet as they were. */
static int undo(void *unused)
{
    (void)unused;
    uint32_t left = 0;
    edits_are_possible = true;
    FOR_EACH_MODULE(module)
        left += live_undo(&module->code);
    edits_are_possible = edits_will_undo = false;
    return (int)left;
}

static int leave(void *pointer)
{
    const struct attach_request *request = pointer;
    if (token != request->token)
        return 0;
    if (session_is_from(session_running(), FROM_COMMAND)) {
        if (!self.cpu)
            thread_meet();
        open_calls_finish();
        end_now();
    }
    int left = session_running() ? 0 : modules_update(undo, NULL);
    token = left ? token : 0;
    return left;
}

/* As pthread_create(), for `luge`'s thread. The C library may be patched, and neither this call nor
 * that thread is the program's. own_work() would block the signal that setuid() waits for. */
EXPORT int luge_attach_thread_(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*start)(void *), void *argument)
{
    bool was_muted = self.muted;
    self.muted = true;
    self.track = &no_track;
    int error = pthread_create(&process.starting_thread, attributes, start, argument);
    *thread = process.starting_thread;
    self.muted = was_muted;
    if (!was_muted)
        track_show_current();
    return error;
}

EXPORT int luge_attach_(struct attach_request *request)
{
    process.starting_thread = 0;
    if (!untraced_is_equal(request->kind, handover_kind(), sizeof request->kind))
        return -EPROTO;
    request->token_address = (uintptr_t)&token;
    notice_is_unexpected = true;
    if (request->action == ATTACH_JOIN)
        hooks_resolve(NULL);
    int result = locked_call(request->action == ATTACH_JOIN ? join : leave, request);
    if (request->action == ATTACH_LEAVE)
        service_wait_for_end();
    notice_is_unexpected = false;
    self.muted |= request->is_own_thread;
    return result;
}
