#include "runtime/event/values/calls.h"

#include "runtime/event/calls.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/values/libcalls.h"
#include "runtime/event/values/locks.h"
#include "runtime/event/values/quick.h"

bool end_chain_with_values(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    if (!values_are_below_in_chain(id, frame))
        return false;
    for (int links = 0; id && links <= CHAIN_LINKS_MAX; links++) {
        record_end_of_link(id, frame, saved ? FDR_EXIT : FDR_TAIL_EXIT);
        values_write_results_of(id = id_at(frame), frame, saved);
    }
    return true;
}

/* The next turn of a loop around the entry sled has no new arguments. */
INLINE bool is_next_turn(uint32_t id, uintptr_t frame)
{
    return UNLIKELY(PEEK(process.repeats[id])) && id_at(frame) == id &&
           !(PEEK(top_at(frame).frame->id) & FRAME_AWAITED);
}

__attribute__((noinline)) static void
enter_with_any_values(uint32_t id, uintptr_t frame, const uintptr_t *saved, enum sled_kind kind)
{
    const struct recipe *recipe = recipe_of(id);
    if (is_next_turn(id, frame) ||
        (recipe && recipe->role != ROLE_NONE && !libcall_enter(id, recipe->role, frame, saved)))
        return;
    record_entry_of_kind(id, frame, kind, saved);
    if (LIKELY(recipe))
        values_write_arguments(recipe, id, frame, saved);
}

__attribute__((noinline)) static void exit_with_any_values(uint32_t id, uintptr_t frame,
                                                           const uintptr_t *saved)
{
    const struct recipe *recipe = recipe_of(id);
    if (recipe && recipe->role != ROLE_NONE)
        recipe = recipe_of(id = libcall_exit(id, frame, saved));
    if (LIKELY(recipe))
        values_write_results(recipe, id, frame, saved);
    record_exit(id, frame, saved);
}

/* A mutex that is free leaves no record, and so the trampoline may turn its exit back. */
INLINE bool pass_free_mutex(uintptr_t frame, const uintptr_t *saved)
{
    if (mutex_is_busy((const void *)first_argument(saved)))
        return false;
    if (has_no_open_call())
        return true;
    struct step step;
    bool done = step_enter(&step) && pass_exit(&step, track_key(step.track, frame));
    step_leave(&step);
    return done;
}

void enter_with_values(uint32_t id, uintptr_t frame, const uintptr_t *saved, enum sled_kind kind)
{
    const struct recipe *recipe = recipe_of(id);
    if (UNLIKELY(!recipe ||
                 !(recipe->has_quick_arguments && kind == SLED_ENTRY
                       ? enter_with_registers(recipe, id, frame, saved)
                       : recipe->role == ROLE_LOCKS_MUTEX && pass_free_mutex(frame, saved))))
        enter_with_any_values(id, frame, saved, kind);
}

void exit_with_values(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    const struct recipe *recipe = recipe_of(id);
    if (recipe && recipe->role >= ROLE_LOCKS_MUTEX && has_no_open_call())
        return;
    if (UNLIKELY(!recipe || !recipe->has_quick_results ||
                 !exit_with_registers(recipe, id, frame, saved)))
        exit_with_any_values(id, frame, saved);
}

bool jump_with_values(uint32_t *id, uint32_t *target, uintptr_t frame, const uintptr_t *saved)
{
    enum libcall_jump jump = libcall_jump(*id, *target % ID_LIMIT, saved);
    if (jump == JUMP_WITHIN_LIBCALL)
        return true;
    if (jump == JUMP_TO_UNRECORDED)
        *target = 0;
    if (*target)
        return false;
    const struct recipe *recipe = recipe_of(*id);
    if (recipe && recipe->role != ROLE_NONE)
        *id = libcall_exit(*id, frame, NULL);
    values_write_results_of(*id, frame, NULL);
    return end_chain_with_values(*id, frame, NULL);
}
