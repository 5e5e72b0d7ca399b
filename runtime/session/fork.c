#include "runtime/session/fork.h"

#include "fdr/base/output.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/members.h"
#include "runtime/event/own_work.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/slow/span.h"
#include "runtime/event/slow/thread.h"
#include "runtime/os/lock.h"
#include "runtime/os/notice.h"
#include "runtime/session/service.h"
#include "runtime/sites/budget/budget.h"
#include "runtime/sites/modules.h"
#include "runtime/sites/scopes.h"
#include "runtime/sites/watch.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* A child in a new pid namespace cannot see its parent. */
static uint32_t own_pid_space(const struct sink *parent)
{
    return getppid() == parent->pid ? parent->pid_space : members_space_of(&parent->pool, 0);
}

static bool share_pool(struct session *session)
{
    struct sink *sink = &session->sink;
    session->parent = sink->pid;
    spin_release(&sink->naming_lock);
    naming_after_fork(&sink->naming);
    if (!session_join(session, own_pid_space(sink))) {
        warning("some processes are not traced: a recording holds %d at once", POOL_MEMBERS);
        return false;
    }
    if (session_options.control)
        members_place(&sink->pool, sink->pool.image)->order = session->followed_order;
    budget_after_fork();
    session_publish(session);
    return true;
}

static bool record_apart(const struct session *parent)
{
    char output[PATH_MAX];
    struct session *session = session_new(&parent->plan);
    if (!session)
        return false;
    parent->plan.name_childs_output(output, parent->store.path);
    int error = session_make_pool(session, *parent->store.path ? output : NULL, true);
    if (error) {
        notice("cannot record to %s: %s", output, output_trouble(error));
        session_free(session);
        return false;
    }
    session->parent = parent->sink.pid;
    pool_set_clock(&session->sink.pool, session->sink.clock = parent->sink.clock);
    pool_add_text_block(&session->sink.pool, FDR_BLOCK_OPTIONS,
                        &(struct fdr_options_block){session_options.min_duration_ns},
                        sizeof(struct fdr_options_block), "");
    session_describe_and_publish(session);
    return true;
}

/* If a handler has forked in the middle of an event, no track shows which pool that event will
 * write to, so the addresses stay for good. */
static void let_go_of(struct session *parents)
{
    if (!parents)
        return;
    parents->sink.pool.image = 0;
    session_give_up_presence(parents);
    if (self.level) {
        pool_discard_arena(&parents->sink.pool, true);
        pool_discard_header(&parents->sink.pool);
    } else {
        session_retire(parents);
    }
}

static void adopt(void)
{
    struct session *parent = session_running(), *stopped = session_stopped();
    bool is_whole = lock_reset();
    tracks_unlock_after_fork();
    pool_clock_after_fork();
    scopes_after_fork();
    watch_after_fork();
    modules_after_fork();
    session_disown_retired();
    stopped_sink = NULL;
    sink_holds = 0;
    if (!is_whole && parent)
        notice("process %d is not traced: it was forked while Luge was stuck in a change",
               getpid());
    bool shares = is_whole && parent && !parent->plan.name_childs_output;
    if (shares && share_pool(parent))
        return;
    process.sink = NULL;
    if (!is_whole || !parent || shares || !record_apart(parent))
        session_set_idle();
    let_go_of(parent ? parent : stopped);
}

void fork_adopt(void)
{
    uint32_t epoch = EPOCH_FORKED;
    if (atomic_compare_exchange_strong(process.epoch, &epoch, EPOCH_BEING_ADOPTED)) {
        bool was_unexpected = notice_is_unexpected;
        notice_is_unexpected = true;
        adopt();
        notice_is_unexpected = was_unexpected;
    }
    while (atomic_load(process.epoch) == EPOCH_BEING_ADOPTED)
        sched_yield();
}

static int prepare(void *unused)
{
    (void)unused;
    /* Forking in a signal handler: the interrupted event goes on in both processes, so its segment
     * has to be frozen. */
    if (self.level && self.current && PEEK(process.recording))
        record_as_own_work(&(struct event){.kind = EVENT_NOTHING});
    lock_before_fork();
    threads_before_fork();
    self.is_in_fork = process.has_detours;
    return 0;
}

static void before_fork(void)
{
    own_work(prepare, NULL);
}

static void in_parent(void)
{
    self.is_in_fork = false;
    lock_after_fork();
}

static int leave_parent(void *unused)
{
    (void)unused;
    self.is_in_fork = false;
    struct session *session = session_running();
    /* The handler of another library may have recorded here already. */
    if (session && session->sink.pid == getpid()) {
        lock_reset();
        return 0;
    }
    *process.epoch = EPOCH_FORKED;
    threads_forget_all();
    spans_forget_all();
    /* A child that records apart gets a file only with its first event. */
    if (session && session->plan.name_childs_output) {
        session_give_up_presence(session);
        pool_discard_arena(&session->sink.pool, self.level);
        pool_discard_header(&session->sink.pool);
        lock_reset();
    } else {
        fork_adopt();
    }
    return 0;
}

static void in_child(void)
{
    own_work(leave_parent, NULL);
    /* A static program has no import of fork() to redirect, and no detours. */
    if (!process.has_detours && !modules_can_be_hooked())
        service_follow_fork();
}

void fork_watch(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
