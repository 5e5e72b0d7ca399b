/* Scopes, spans, marks and counters: the events that a program emits by plain calls. */
#include "fdr/base/hash.h"
#include "runtime/entry/public.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/slow/span.h"
#include "runtime/event/stacks/reach.h"
#include "runtime/event/timing/gaps.h"
#include "runtime/sites/scopes.h"

INLINE struct payload detail_of(const char *text)
{
    return (struct payload){
        FDR_CUSTOM_EVENT, FDR_PAYLOAD_DETAIL, 0, text, NULL, text ? untraced_strlen(text) : 0, 0};
}

/* In these, `block` is the number of a block's scope, or 0 for one that luge_end() ends. */

__attribute__((noinline)) static void record_scope_slowly(enum event_kind kind, uint32_t id,
                                                          uintptr_t frame, const char *text,
                                                          uint64_t block)
{
    struct payload detail = detail_of(text);
    record_slowly(
        &(struct event){kind, id, frame, block ? &block : NULL, text ? &detail : NULL, 0, 0});
}

INLINE void begin(const char *name, const char *text, uintptr_t frame, uint32_t block)
{
    uint32_t id = scopes_id(name ? name : "");
    struct payload detail = detail_of(text);
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step) && id && is_quick(&detail) &&
               step_reaches(&step, 0, track_key(step.track, frame)))) {
        uint32_t room = text ? payload_room(&detail, QUICK_PAYLOAD) : 0,
                 scope = block ? block : step.track->scopes + 1;
        if (LIKELY(step_take_time(&step, true) && step_can_push(&step) &&
                   step_fits(&step, sizeof(struct fdr_function) + room + SCOPE_SPARE_ROOM))) {
            /* First, so that a handler's scopes get the numbers above. */
            if (!block)
                step.track->scopes = scope;
            atomic_signal_fence(memory_order_seq_cst);
            POKE(step.top[1].id, id);
            step_push(&step, id, FDR_ENTER, step.top->key, scope, room);
            if (text)
                step_write_payload(&step, &detail, room);
            if (UNLIKELY(!(done = step_commit(&step))) && !block && step.track->scopes)
                step.track->scopes--;
        }
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        record_scope_slowly(EVENT_SCOPE_BEGIN, id, frame, text, block);
}

INLINE void end(uintptr_t frame, uint32_t block)
{
    struct step step;
    bool done = false;
    if (LIKELY(step_enter(&step) && (!PEEK(process.has_fibers) ||
                                     step_reaches(&step, 0, track_key(step.track, frame))))) {
        uint32_t scope = block ? block : step.track->scopes;
        /* Below a scope there may be one that has ended and waits for it. */
        if (LIKELY(scope && step.top->scope == scope && step.top[-1].scope < SCOPE_OVERDUE))
            done = step_take_time(&step, false) && step_pop(&step, PEEK(step.top->id)) &&
                   step_commit_pop(&step);
        if (LIKELY(done) && !block)
            step.track->scopes = scope - 1;
        done |= !scope;
    }
    step_leave(&step);
    if (UNLIKELY(!done))
        record_scope_slowly(EVENT_SCOPE_END, 0, frame, NULL, block);
}

void luge_begin(const char *name, const char *detail)
{
    if (is_worth_recording())
        begin(name, detail, (uintptr_t)__builtin_dwarf_cfa(), 0);
}

void luge_end(void)
{
    if (is_worth_recording())
        end((uintptr_t)__builtin_dwarf_cfa(), 0);
}

/* Each thread counts from a place of its own, as a coroutine may end its block on another. */
uint32_t luge_scope_begin_(const char *name, const char *detail)
{
    if (!is_worth_recording())
        return 0;
    if (UNLIKELY(!self.last_block_scope))
        self.last_block_scope = (uint32_t)hash_word((uintptr_t)&self, ticks_now());
    uint32_t block = SCOPE_OF_BLOCK | ++self.last_block_scope % (SCOPE_OF_BLOCK / 2);
    begin(name, detail, (uintptr_t)__builtin_dwarf_cfa(), block);
    return block;
}

void luge_scope_close_(uint32_t block)
{
    if (block && is_worth_recording())
        end((uintptr_t)__builtin_dwarf_cfa(), block);
}

luge_span luge_span_begin(const char *name, const char *text)
{
    if (!is_worth_recording())
        return 0;
    struct payload detail = detail_of(text);
    return span_begin(scopes_id(name ? name : ""), text ? &detail : NULL);
}

void luge_span_end(luge_span span)
{
    span_end(span);
}

void luge_mark(const char *name, const char *detail)
{
    if (!is_worth_recording())
        return;
    name = name ? name : "";
    record_payload(&(struct payload){FDR_CUSTOM_EVENT, FDR_PAYLOAD_MARK, 0, name, detail,
                                     untraced_strlen(name) + 1,
                                     detail ? untraced_strlen(detail) : 0});
}

void luge_counter(const char *name, int64_t value)
{
    if (is_worth_recording())
        record_payload(&(struct payload){FDR_CUSTOM_EVENT, FDR_PAYLOAD_COUNTER, 0, &value, name,
                                         sizeof value, name ? untraced_strlen(name) : 0});
}
