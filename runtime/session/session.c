#include "runtime/session/session.h"

#include "fdr/base/sparse.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "fdr/protocol/questions.h"
#include "runtime/event/handlers.h"
#include "runtime/event/slow/timing/gap.h"
#include "runtime/event/slow/timing/untimed.h"
#include "runtime/event/slow/trigger.h"
#include "runtime/event/track.h"
#include "runtime/os/memory.h"
#include "runtime/sites/modules.h"
#include "runtime/sites/scopes.h"

#include <errno.h>
#include <unistd.h>

enum { LOCK_LOOKS = 5000, LOCK_LOOK_US = 100, JOINS_BETWEEN_SEARCHES = 32 };

struct options session_options;

/* Declared in luge.h. */
EXPORT volatile char luge_recording_;

static struct session *retired;
static uint32_t last_epoch = EPOCH_FIRST, last_sink_number;

static bool make_epoch_wipe_on_fork(void)
{
    static bool is_done;
    size_t page = (size_t)getpagesize();
    _Atomic uint32_t *epoch = is_done ? NULL : map_zeros(page);
    if (epoch) {
        madvise(epoch, page, MADV_WIPEONFORK);
        *epoch = EPOCH_FIRST;
        process.epoch = epoch;
        is_done = true;
    }
    return is_done;
}

struct session *session_new(const struct session_plan *plan)
{
    struct session *session = make_epoch_wipe_on_fork() ? map_zeros(sizeof *session) : NULL;
    if (!session)
        return NULL;
    session->plan = *plan;
    session->plan.output = NULL;
    session->store.pool_fd = session->store.presence_fd = session->store.output_fd = -1;
    session->sink.number = ++last_sink_number;
    session->sink.needs_logger = plan->origin == FROM_XRAY;
    session->sink.tells_nothing = plan->origin == FROM_COMMAND;
    return session;
}

static size_t holders_size(const struct session *session)
{
    return session->sink.pool.shape.chunk_count * sizeof *session->sink.holders;
}

void session_free(struct session *session)
{
    store_close(&session->store);
    session_give_up_presence(session);
    board_close(&session->sink.board);
    untimed_close(&session->sink);
    if (session->sink.holders)
        munmap(session->sink.holders, holders_size(session));
    if (session->sink.pool.header)
        pool_unmap(&session->sink.pool);
    munmap(session, sizeof *session);
}

static bool grow_own_ring(struct pool *pool, uint64_t size)
{
    return store_grow(&session_of((struct sink *)pool)->store, pool, size);
}

int session_settle_in(struct session *session)
{
    struct pool *pool = &session->sink.pool;
    int fd = session->store.presence_fd;
    void *presence = fd < 0 ? NULL : mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    void *holders = sparse_map(holders_size(session), SPARSE_ZEROS);
    session->presence = presence == MAP_FAILED ? NULL : presence;
    session->sink.holders = holders == MAP_FAILED ? NULL : holders;
    if (presence == MAP_FAILED || holders == MAP_FAILED)
        return -ENOMEM;
    store_close(&session->store);
    /* Other processes make the file grow, too. */
    pool->limit = pool->shape.capacity;
    pool->grow = pool_has_recorder(pool) ? question_grow : grow_own_ring;
    return 0;
}

void session_give_up_presence(struct session *session)
{
    if (session->presence)
        munmap(session->presence, 1);
    session->presence = NULL;
}

bool session_join(struct session *session, uint32_t pid_space)
{
    struct sink *sink = &session->sink;
    sink->pid = getpid();
    sink->pid_space = pid_space;
    if (!(sink->pool.image = members_add(&sink->pool, sink->pid, pid_space))) {
        members_remove_dead(&sink->pool, pid_space);
        sink->pool.image = members_add(&sink->pool, sink->pid, pid_space);
    }
    /* So that later children can go on in the chunks of those that have ended. */
    if (sink->pool.image % JOINS_BETWEEN_SEARCHES == JOINS_BETWEEN_SEARCHES - 1)
        sink_search_for_dead(sink, false);
    return sink->pool.image;
}

int session_make_pool(struct session *session, const char *output, bool is_forked)
{
    const struct session_plan *plan = &session->plan;
    struct pool *pool = &session->sink.pool;
    /* Only luge_start() has a caller that can mend a bad output and try again. */
    struct store_request request = {
        .output = output,
        .shape = pool_shape_with_chunks(plan->ring, 0, plan->wanted_chunk_size),
        .takes_other_name = true,
        .may_use_memory = plan->origin != FROM_CALL,
        .output_may_be_bad = plan->origin == FROM_XRAY,
        .grows_on_need = is_forked,
    };
    int error = store_open(&session->store, pool, &request);
    if (error) {
        pool->header = NULL;
        return error;
    }
    if ((error = session_settle_in(session))) {
        store_cancel(&session->store);
        return error;
    }
    pool->header->recorder.starter = getpid();
    session_join(session, SPACE_HOME);
    return 0;
}

static void set_recording(bool recording)
{
    process.recording = recording;
    luge_recording_ = (char)recording;
    handlers_update();
}

void session_publish(struct session *session)
{
    struct sink *sink = &session->sink;
    trigger_arm(sink, &session_options);
    sink->min_ticks = fdr_clock_ticks(&sink->clock, session_options.min_duration_ns);
    gap_configure(sink, &session_options);
    sink->epoch = ++last_epoch;
    process.min_ticks = sink->min_ticks;
    process.keeps_arguments = session->plan.keeps_arguments;
    process.sink = sink;
    *process.epoch = sink->epoch;
    set_recording(!session->is_paused);
}

void session_unpause(void)
{
    session_running()->is_paused = false;
    set_recording(true);
}

void session_describe_and_publish(struct session *session)
{
    struct sink *sink = &session->sink;
    naming_start(&sink->pool, &sink->naming, program_invocation_short_name);
    sink->naming_image = sink->naming.image;
    sink->epoch = ++last_epoch;
    modules_describe(sink);
    scopes_describe(sink);
    session_publish(session);
    /* For a name that a late event of the last session added meanwhile. */
    scopes_describe(sink);
}

void session_set_idle(void)
{
    process.sink = NULL;
    process.open_calls = NULL;
    process.sampling = false;
    trigger_disarm();
    *process.epoch = ++last_epoch;
    set_recording(false);
}

static void wait_for_slow_paths(void)
{
    int looks = 0;
    FOR_EACH_TRACK(track)
        while (track->lock && looks++ < LOCK_LOOKS)
            usleep(LOCK_LOOK_US);
}

void session_stop(void)
{
    struct session *session = session_running();
    pool_check_clock(&session->sink.pool);
    stopped_sink = &session->sink;
    session_set_idle();
    wait_for_slow_paths();
    session->end_ticks = ticks_now();
}

static bool is_referenced(const struct sink *sink, bool *is_locked)
{
    bool found = false;
    FOR_EACH_TRACK(track) {
        bool locked = track->lock, uses = track->sink == sink;
        *is_locked |= locked && (uses || !track->sink);
        for (const struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
            uses |= pin->sink == sink;
        found |= uses;
    }
    return found;
}

/* Others may have its chunks only when no thread here can write to them any more. */
static void leave_pool(struct pool *pool, bool keeps_addresses)
{
    pool_discard_arena(pool, keeps_addresses);
    if (pool->image) {
        members_remove(pool, pool->image);
        pool->header->members.next_search = 0;
        pool->image = 0;
    }
    pool_discard_header(pool);
}

/* A sleeping thread may be in the middle of an event, so its addresses have to stay. */
static void free_retired(void)
{
    for (struct session **link = &retired, *session; (session = *link) && !sink_holds;) {
        bool is_locked = false, referenced = is_referenced(&session->sink, &is_locked);
        if (!is_locked && session->sink.pool.header->version)
            leave_pool(&session->sink.pool, referenced);
        if (is_locked || referenced) {
            link = &session->next_retired;
        } else {
            *link = session->next_retired;
            session_free(session);
        }
    }
}

void session_retire(struct session *session)
{
    if (session) {
        session_give_up_presence(session);
        session->next_retired = retired;
        retired = session;
    }
    /* This thread's track lets go of it now; the others do at their next event. */
    if (track_current() && !process.sink) {
        track_lock(self.current);
        track_unlock(self.current);
    }
    free_retired();
}

void session_disown_retired(void)
{
    for (struct session *session = retired; session; session = session->next_retired)
        session->sink.pool.image = 0;
}

void session_forget_stopped(void)
{
    session_retire(session_of(atomic_exchange(&stopped_sink, NULL)));
}
