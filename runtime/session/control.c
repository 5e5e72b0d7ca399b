#include "runtime/session/control.h"

#include "runtime/event/own_work.h"
#include "runtime/event/process.h"
#include "runtime/os/lock.h"

#include <errno.h>

struct call {
    int (*work)(void *);
    void *argument;
    enum lock_patience patience;
};

static int run_locked(void *pointer)
{
    const struct call *call = pointer;
    process_adopt_fork();
    int result = lock_take(call->patience);
    if (result)
        return result;
    result = call->work(call->argument);
    lock_release();
    return result;
}

int locked_call(int (*work)(void *), void *argument)
{
    return lock_is_held() ? work(argument)
                          : own_work(run_locked, &(struct call){work, argument, LOCK_WAITS});
}

int locked_call_or_give_up(int (*work)(void *), void *argument)
{
    return lock_is_held()
               ? -EDEADLK
               : own_work(run_locked, &(struct call){work, argument, LOCK_WAITS_SECONDS});
}
