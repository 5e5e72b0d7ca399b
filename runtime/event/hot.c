/* What the trampolines call. Built with general registers only, and calls nothing of libc's. */
#include "runtime/event/arch/arch.h"
#include "runtime/event/calls.h"
#include "runtime/event/handlers.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/values/calls.h"

INLINE void record(uint32_t id, uintptr_t frame, enum sled_kind kind, const uintptr_t *saved)
{
    if (UNLIKELY(has_values(id)) && kind == SLED_EXIT)
        exit_with_values(id, frame, saved);
    else if (UNLIKELY(has_values(id)))
        enter_with_values(id, frame, saved, kind);
    else if (kind == SLED_EXIT)
        record_exit(id, frame, saved);
    else
        record_entry_of_kind(id, frame, kind, saved);
}

/* Returns whether the event is to be recorded too. */
INLINE bool call_handlers(uint32_t id, uintptr_t frame, enum sled_kind kind, uint64_t argument)
{
    struct sled_event event = {id, kind, argument, frame};
    if (self.muted)
        return false;
    if (handlers_want(kind, frame))
        arch_call_keeping_vectors(handlers_call, &event);
    return UNLIKELY(PEEK(process.recording)) && PEEK(handlers.also_record);
}

__attribute__((noinline)) static void divert(uint32_t id, uintptr_t frame, enum sled_kind kind,
                                             const uintptr_t *saved)
{
    if (call_handlers(id, frame, kind,
                      kind == SLED_ENTRY_WITH_ARGUMENT ? first_argument(saved) : 0))
        record(id, frame, kind, saved);
}

INLINE void hook(uint32_t id, uintptr_t frame, enum sled_kind kind, const uintptr_t *saved)
{
    if (UNLIKELY(PEEK(process.diverted)))
        divert(id, frame, kind, saved);
    else
        record(id, frame, kind, saved);
}

void hook_entry(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    hook(id, frame, SLED_ENTRY, saved);
}

void hook_entry_with_argument(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    hook(id, frame, SLED_ENTRY_WITH_ARGUMENT, saved);
}

void hook_exit(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    hook(id, frame, SLED_EXIT, saved);
}

void hook_tail(uint32_t id, uintptr_t frame, const uintptr_t *saved, const uint8_t *jump)
{
    if (UNLIKELY(PEEK(process.diverted)) && !call_handlers(id, frame, SLED_TAIL, 0))
        return;
    uint32_t target = target_of_jump(jump, saved);
    if (!(PEEK(process.ids[target % ID_LIMIT]) & ID_RECORDED))
        target = 0;
    if (UNLIKELY(PEEK(recipes_by_id)) && jump_with_values(&id, &target, frame, saved))
        return;
    record_jump(id, frame, target, first_argument(saved));
}
