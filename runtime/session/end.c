#include "runtime/session/end.h"

#include "fdr/base/output.h"
#include "fdr/pool/files/link.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "fdr/protocol/orders.h"
#include "fdr/protocol/outcome.h"
#include "fdr/protocol/questions.h"
#include "runtime/event/slow/names.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/timing/gap.h"
#include "runtime/event/timing/samples.h"
#include "runtime/os/lock.h"
#include "runtime/os/notice.h"
#include "runtime/sites/modules.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static int switch_all_off(void *unused)
{
    (void)unused;
    modules_leave();
    return 0;
}

/* Another process can go on in the rest of this thread's chunk. */
static void give_back_own_chunk(void)
{
    if (!track_current() || self.level)
        return;
    if (track_lock(self.current)) {
        gap_note_running(self.current);
        segment_pause(self.current, SEAL_ENDED);
    }
    track_unlock(self.current);
}

static void stop_events(void)
{
    struct pool *pool = &process.sink->pool;
    names_refresh();
    give_back_own_chunk();
    members_place(pool, pool->image)->order = 0;
    session_stop();
}

/* Its thread ends when it wakes. */
static void wake_service(struct sink *sink)
{
    if (session_options.budget_ppm)
        samples_ring_bell();
    else if (session_options.control)
        orders_ring_bell(&sink->pool);
}

void end_stop(void)
{
    bool is_xray = session_is_from(session_running(), FROM_XRAY);
    stop_events();
    wake_service(stopped_sink);
    if (!is_xray)
        modules_update(switch_all_off, NULL);
}

static bool is_starter(const struct sink *sink)
{
    return sink->pid_space == SPACE_HOME && sink->pid == sink->pool.header->recorder.starter;
}

static bool is_last(struct session *session)
{
    struct pool *pool = &session->sink.pool;
    return session->store.has_ring_file ? !store_has_users(&session->store)
                                        : members_remove_dead(pool, session->sink.pid_space) <= 1;
}

/* Answers as a recorder would. The starter always writes the log: no later process may. */
static int64_t write_log_alone(struct session *session, enum question_kind why)
{
    struct pool *pool = &session->sink.pool;
    /* A new recording waits for this lock, and does not take the ring for a dead process's. */
    int lock = store_reopen(&session->store);
    link_lock_for_recorder(lock);
    session_give_up_presence(session);
    bool ends = why == QUESTION_STOP || is_last(session);
    int error = 0;
    if (ends)
        pool_close(pool);
    if (ends || why != QUESTION_EXIT || is_starter(&session->sink)) {
        struct save_request request = {.end_ticks = ends ? session->end_ticks : 0,
                                       .is_still = ends};
        error = store_save(&session->store, pool, request, &pool->header->outcome.totals);
    }
    if (ends && (!error || why == QUESTION_EXIT))
        store_end(&session->store, error);
    if (lock >= 0)
        close(lock);
    return error ? error : ends ? LOG_IS_WRITTEN : OTHERS_GO_ON;
}

static int64_t have_log_written(struct session *session, enum question_kind why)
{
    struct pool *pool = &session->sink.pool;
    if (!pool_has_recorder(pool) || pool_recorder_died(pool))
        return write_log_alone(session, why);
    session_give_up_presence(session);
    /* A server that forks for each request should not wait for the recorder each time. */
    if (why == QUESTION_EXIT && session->parent && session->parent == getppid())
        return OTHERS_GO_ON;
    int64_t answer = question_ask(pool, why, 0);
    /* It has finished for another process that ended at the same time. */
    return answer == -ETIMEDOUT && pool_recorder_died(pool) && pool->header->recorder.closed
               ? OTHERS_GO_ON
               : answer;
}

static void say_outcome(const struct session *session)
{
    const struct pool *pool = &session->sink.pool;
    const struct log_totals *totals = &pool->header->outcome.totals;
    char text[OUTCOME_SIZE];
    if (outcome_unmatched(pool, &session_options, text))
        notice("%s", text);
    if (outcome_uncalled(pool, &session_options, text))
        notice("%s", text);
    if (pool_has_recorder(pool) && outcome_triggers(pool, session->store.path, text))
        notice("%s", text);
    if (outcome_unseen_ends(pool, &session_options, text))
        notice("%s", text);
    if (totals->summary.lost_calls || totals->summary.lost_events)
        notice("%" PRIu64 " calls and %" PRIu64
               " events were lost for want of a buffer; use a larger ring",
               totals->summary.lost_calls, totals->summary.lost_events);
    if (!log_has_records(totals) && !session->parent)
        notice("nothing was recorded in %s: %s", session->store.path,
               outcome_of_nothing(pool, &session_options));
}

static int save(enum question_kind why)
{
    struct session *session = session_stopped();
    if (is_starter(&session->sink))
        session->sink.pool.header->recorder.starter_ended_in_order = true;
    int64_t answer = *session->store.path ? have_log_written(session, why) : OTHERS_GO_ON;
    if (answer == -ETIMEDOUT)
        notice(
            "the recorder does not answer, so %s is not yet written; luge commands read its ring",
            session->store.path);
    else if (answer < 0)
        notice("cannot write %s: %s%s", session->store.path, output_trouble((int)answer),
               session->store.has_ring_file ? ". Its ring stays, which luge commands read" : "");
    else if (answer == LOG_IS_WRITTEN)
        say_outcome(session);
    if (answer >= 0 && *session->store.path && session->plan.tell_of_log)
        session->plan.tell_of_log(session->store.path);
    return answer < 0 ? (int)answer : 0;
}

int end_save(void)
{
    const struct session *session = session_stopped();
    bool ends_all = is_starter(&session->sink) && !session_is_from(session, FROM_XRAY);
    int error = save(ends_all ? QUESTION_STOP : QUESTION_LEAVE);
    if (!error)
        session_forget_stopped();
    return error;
}

void end_cancel(void)
{
    struct session *session = session_running();
    end_stop();
    session_give_up_presence(session);
    if (is_last(session))
        store_cancel(&session->store);
    session_forget_stopped();
}

void end_at_exit(void)
{
    if (session_is_from(session_running(), FROM_COMMAND)) {
        /* The recorder goes on until the process is gone. */
        names_refresh();
        give_back_own_chunk();
        return;
    }
    /* After another process's luge_stop(), the log is written already. */
    if (session_running() && process.sink->pool.header->recorder.closed)
        return;
    if (session_running())
        stop_events();
    if (session_stopped())
        save(QUESTION_EXIT);
}

static bool is_over(void)
{
    return process.sink && pool_has_ended(&process.sink->pool);
}

static int leave(void *unused)
{
    (void)unused;
    struct session *session = session_running();
    struct pool *pool = &session->sink.pool;
    if (!pool->header->recorder.closed && !session_is_from(session, FROM_COMMAND))
        notice("the recorder has died, so this process records no more; luge commands read what "
               "there is from %s",
               session->store.path);
    session_stop();
    wake_service(&session->sink);
    if (!session_is_from(session, FROM_XRAY))
        modules_leave();
    session_forget_stopped();
    return 0;
}

void end_if_over(void)
{
    if (is_over())
        modules_update(leave, NULL);
}

void end_now(void)
{
    names_refresh();
    give_back_own_chunk();
    modules_update(leave, NULL);
}

void end_leave(void)
{
    if (lock_is_held() || lock_take(LOCK_DOES_NOT_WAIT))
        return;
    if (is_over() && modules_freeze()) {
        bool was_unexpected = notice_is_unexpected;
        notice_is_unexpected = true;
        leave(NULL);
        notice_is_unexpected = was_unexpected;
        modules_thaw();
    }
    lock_release();
}
