#include "runtime/event/values/libcalls.h"

#include "runtime/event/kernel.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/values/capture.h"
#include "runtime/event/values/descriptors.h"
#include "runtime/event/values/locks.h"

/* A signal handler's frames lie further below those that it interrupts. */
enum { NESTED_BYTES = 1024, SPAWN_BYTES = 4096 };

static enum role role_of(uint32_t id)
{
    const struct recipe *recipe = recipe_of(id);
    return recipe ? recipe->role : ROLE_NONE;
}

INLINE bool is_left_out(enum role role, const uintptr_t *saved)
{
    return role >= ROLE_UNLOCKS_RWLOCK ||
           (role >= ROLE_LOCKS_MUTEX && !lock_is_busy(role, (const void *)first_argument(saved)));
}

/* A reader that has to wait holds the lock only once its call has succeeded. */
static THREAD_LOCAL const void *awaited_rwlock;

static void follow_reader(enum role role, const void *lock)
{
    awaited_rwlock = role == ROLE_LOCKS_TO_READ && lock_is_busy(role, lock) ? lock : NULL;
    if (!awaited_rwlock)
        lock_note_reader(lock, role == ROLE_LOCKS_TO_READ);
}

bool libcall_enter(uint32_t id, enum role role, uintptr_t frame, const uintptr_t *saved)
{
    if (role == ROLE_CLOSES)
        descriptor_changes((int)first_argument(saved));
    if (UNLIKELY(!is_worth_recording()))
        return false;
    /* A thread learns its tid with its first record, which may be still to come. */
    if (UNLIKELY(!self.tid))
        self.tid = (int32_t)call_kernel(&(struct kernel_call){SYS_gettid, {0}});
    if (role == ROLE_LOCKS_TO_READ || role == ROLE_UNLOCKS_RWLOCK)
        follow_reader(role, (const void *)first_argument(saved));
    struct top top = top_at(frame);
    /* A tail sled has written its entry, and a lock may have become free since. */
    if (UNLIKELY(!top.above) && frame_id(top.frame) == id && PEEK(top.frame->id) & FRAME_AWAITED)
        return true;
    if (is_left_out(role, saved))
        return false;
    enum role outer = top.frame ? role_of(frame_id(top.frame)) : ROLE_NONE;
    return outer == ROLE_NONE || top.above >= (outer == ROLE_SPAWNS ? SPAWN_BYTES : NESTED_BYTES) ||
           (!top.above && frame_id(top.frame) == id);
}

uint32_t libcall_exit(uint32_t id, uintptr_t frame, const uintptr_t *saved)
{
    enum role role = role_of(id);
    /* On both CPUs the result is in register 0. */
    if (role == ROLE_OPENS && saved)
        descriptor_changes((int)saved_register(saved, 0));
    else if (role == ROLE_OPENS || role == ROLE_CHANGES_DESCRIPTORS)
        descriptors_change();
    if (role == ROLE_LOCKS_TO_READ && awaited_rwlock && saved && !(int)saved_register(saved, 0))
        lock_note_reader(awaited_rwlock, true);
    uint32_t top = id_at(frame);
    return top != id && role_of(top) != ROLE_NONE ? top : id;
}

enum libcall_jump libcall_jump(uint32_t id, uint32_t target, const uintptr_t *saved)
{
    enum role role = role_of(target);
    if (role == ROLE_NONE)
        return JUMP_AS_USUAL;
    if (role_of(id) != ROLE_NONE)
        return JUMP_WITHIN_LIBCALL;
    return is_left_out(role, saved) ? JUMP_TO_UNRECORDED : JUMP_AS_USUAL;
}
