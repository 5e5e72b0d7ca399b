/* Scopes, marks and counters: the events that a program emits by plain calls. */
#include "runtime/entry/public.h"
#include "runtime/event/slow/slow.h"
#include "runtime/sites/scopes.h"

__attribute__((noinline)) static void begin(const char *name, const char *text, uintptr_t frame)
{
    uint32_t id = scopes_id(name ? name : "");
    struct payload detail = {
        FDR_CUSTOM_EVENT, FDR_PAYLOAD_DETAIL, 0, text, NULL, text ? strlen(text) : 0, 0};
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step) && id && is_quick(&detail))) {
        uint32_t room = text ? payload_room(&detail, QUICK_PAYLOAD) : 0,
                 scope = step.track->scopes + 1;
        step_read_clock(&step);
        if (LIKELY(step_can_push(&step, track_key(step.track, frame)) &&
                   step_fits(&step, sizeof(struct fdr_function) + room + SCOPE_SPARE_ROOM))) {
            /* First, so that a handler's scopes get the numbers above. */
            step.track->scopes = scope;
            atomic_signal_fence(memory_order_seq_cst);
            POKE(step.top[1].id, id);
            step_push(&step, id, FDR_ENTER, step.top->key, scope, room);
            if (text)
                step_write_payload(&step, &detail, room);
            if (UNLIKELY(!(done = step_commit(&step))) && step.track->scopes)
                step.track->scopes--;
        }
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        record_slowly(
            &(struct event){EVENT_SCOPE_BEGIN, id, frame, NULL, text ? &detail : NULL, 0});
}

void luge_begin(const char *name, const char *detail)
{
    if (is_worth_recording())
        begin(name, detail, (uintptr_t)__builtin_dwarf_cfa());
}

__attribute__((noinline)) static void end(uintptr_t frame)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step))) {
        uint32_t scope = step.track->scopes;
        /* Below a scope there may be one that has ended and waits for it. */
        if (LIKELY(scope && step.top->scope == scope && step.top[-1].scope != SCOPE_ENDED))
            done = step_pop(&step, PEEK(step.top->id)) && step_commit_pop(&step);
        if (LIKELY(done))
            step.track->scopes = scope - 1;
        done |= !scope;
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        record_slowly(&(struct event){.kind = EVENT_SCOPE_END, .frame = frame});
}

void luge_end(void)
{
    if (is_worth_recording())
        end((uintptr_t)__builtin_dwarf_cfa());
}

void luge_mark(const char *name, const char *detail)
{
    if (!is_worth_recording())
        return;
    name = name ? name : "";
    record_payload(&(struct payload){FDR_CUSTOM_EVENT, FDR_PAYLOAD_MARK, 0, name, detail,
                                     strlen(name) + 1, detail ? strlen(detail) : 0});
}

void luge_counter(const char *name, int64_t value)
{
    if (is_worth_recording())
        record_payload(&(struct payload){FDR_CUSTOM_EVENT, FDR_PAYLOAD_COUNTER, 0, &value, name,
                                         sizeof value, name ? strlen(name) : 0});
}
