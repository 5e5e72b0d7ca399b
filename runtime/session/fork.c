#include "runtime/session/fork.h"

#include "runtime/event/slow.h"
#include "runtime/os/lock.h"
#include "runtime/os/own_work.h"
#include "runtime/session/session.h"

#include <unistd.h>

static int prepare(void *unused)
{
    (void)unused;
    /* Forking in a signal handler: the interrupted event goes on in both processes, so its segment
     * has to be frozen. */
    if (self.level && self.current && PEEK(process.recording))
        record_quietly(&(struct event){.kind = EVENT_NOTHING});
    lock_before_fork();
    return 0;
}

static void before_fork(void)
{
    own_work(prepare, NULL);
}

static int leave_parent(void *unused)
{
    (void)unused;
    /* The handler of another library may have recorded here already. */
    if (!process.session || process.session->pid != getpid()) {
        session_leave_parent();
        tracks_forget_all();
    }
    lock_reset();
    return 0;
}

static void in_child(void)
{
    own_work(leave_parent, NULL);
}

void fork_watch(void)
{
    pthread_atfork(before_fork, lock_after_fork, in_child);
}
