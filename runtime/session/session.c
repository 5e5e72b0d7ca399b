#include "runtime/session/session.h"

#include "fdr/base/output.h"
#include "runtime/entry/public.h"
#include "runtime/event/trigger.h"
#include "runtime/os/lock.h"
#include "runtime/os/memory.h"
#include "runtime/os/notice.h"
#include "runtime/session/ring_file.h"
#include "runtime/sites/budget.h"
#include "runtime/sites/modules.h"
#include "runtime/sites/scopes.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUSY_PATIENCE_NS (500 * NS_PER_MS)

static _Atomic uint32_t epoch_before_start = EPOCH_FIRST;
struct process process = {.epoch = &epoch_before_start, .trigger_ticks = UINT64_MAX};
struct options session_options;

static char *options_as_text;
static struct session *_Atomic halted;
static struct session *retired;
static _Atomic uint32_t holders;
static uint32_t last_epoch = EPOCH_FIRST, last_pool_number;

volatile char luge_recording_;

static void set_recording(bool recording)
{
    process.recording = recording;
    luge_recording_ = (char)recording;
}

struct session *session_hold(void)
{
    holders++;
    struct session *session = atomic_load(&process.session);
    if (!session && !(session = atomic_load(&halted)))
        holders--;
    return session;
}

void session_drop(struct session *session)
{
    if (session)
        holders--;
}

static bool is_referenced(const struct session *session, bool *busy)
{
    bool found = false;
    FOR_EACH_TRACK(track) {
        bool track_busy = atomic_load(&track->busy), uses = track->session == session;
        *busy |= track_busy && (uses || !track->session);
        for (const struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
            uses |= pin->session == session;
        found |= uses;
    }
    return found;
}

/* A sleeping thread may be in the middle of an event, so its addresses have to stay. The recorder's
 * pool stays whole, as a forked child's session goes on in it. */
static void free_retired(void)
{
    for (struct session **link = &retired, *session; (session = *link) && !holders;) {
        bool busy = false, referenced = is_referenced(session, &busy);
        bool owns_pool = session->kind != SESSION_ATTACHED;
        if (!busy && !referenced) {
            *link = session->next_retired;
            if (owns_pool)
                pool_unmap(&session->pool);
            munmap(session, sizeof *session);
            continue;
        }
        if (!busy && owns_pool)
            pool_discard(&session->pool, true);
        link = &session->next_retired;
    }
}

static void retire(struct session *session)
{
    session->next_retired = retired;
    retired = session;
}

void session_forget_halted(void)
{
    struct session *session = atomic_exchange(&halted, NULL);
    if (session)
        retire(session);
    /* This thread's track lets go of it now; the others do at their next event. */
    if (self.current && !process.session) {
        track_lock(self.current);
        track_unlock(self.current);
    }
    free_retired();
}

uint32_t session_new_image(struct session *session, uint32_t forked_from)
{
    struct fdr_process_block block = {++session->pool.header->last_image, forked_from, getpid()};
    pool_add_text_block(&session->pool, FDR_BLOCK_PROCESS, &block, sizeof block,
                        program_invocation_short_name);
    return block.image;
}

static void publish(struct session *session, uint32_t forked_from)
{
    pid_t parent_pid = session->pid;
    session->pid = getpid();
    session->image = session_new_image(session, forked_from);
    session->epoch = ++last_epoch;
    session->min_ticks = fdr_clock_ticks(&session->clock, session_options.min_duration_ns);
    /* Without /proc, as in a chroot, a child that knows its parent's pid shares its namespace. */
    if (session->kind == SESSION_ATTACHED) {
        uint64_t space = pool_pid_space();
        session->recorder_sees_pids = space
                                          ? space == session->pool.header->recorder_pid_space
                                          : session->recorder_sees_pids && getppid() == parent_pid;
    }
    process.min_ticks = session->min_ticks;
    process.session = session;
    modules_describe(session);
    scopes_describe(session);
    *process.epoch = session->epoch;
    set_recording(true);
}

const char *session_options_text(void)
{
    return options_as_text ? options_as_text : "";
}

static void describe_options(struct session *session)
{
    struct fdr_options_block block = {session_options.min_duration_ns};
    pool_add_text_block(&session->pool, FDR_BLOCK_OPTIONS, &block, sizeof block,
                        session_options_text());
}

static struct session *new_session(void)
{
    if (process.epoch == &epoch_before_start) {
        size_t page = (size_t)getpagesize();
        _Atomic uint32_t *epoch = map_zeros(page);
        if (!epoch)
            return NULL;
        madvise(epoch, page, MADV_WIPEONFORK);
        *epoch = EPOCH_FIRST;
        process.epoch = epoch;
    }
    struct session *session = map_zeros(sizeof *session);
    if (session)
        session->pool_number = ++last_pool_number;
    return session;
}

static void take_options(struct options *options)
{
    options_free(&session_options);
    session_options = *options;
    *options = (struct options){0};
    free(options_as_text);
    options_as_text = options_text(&session_options);
}

static int refuse_start(struct session *session, int error)
{
    notice("cannot record to %s: %s", session && *session->path ? session->path : "memory",
           output_trouble(error));
    if (session)
        munmap(session, sizeof *session);
    return error;
}

int session_begin(const struct session_plan *plan, struct options *options)
{
    session_forget_halted();
    struct session *session = new_session();
    if (!session)
        return refuse_start(NULL, -ENOMEM);
    session->origin = plan->origin;
    session->ring = plan->ring;
    session->shape = pool_shape_with_chunks(plan->ring, 0, plan->wanted_chunk_size);
    int error = ring_file_locate(session, plan->output);
    if (error || (error = ring_file_create(session)))
        return refuse_start(session, error);
    take_options(options);
    session->clock = pool_start_clock(&session->pool);
    describe_options(session);
    publish(session, 0);
    return 0;
}

static bool read_recorder_options(const struct pool *pool, struct options *options)
{
    /* The recorder's is the first block. */
    const struct pool_block *block = pool_block_at(pool, pool->shape.arena_start);
    size_t head = sizeof(struct fdr_options_block);
    if (!block || block->type != FDR_BLOCK_OPTIONS || block->size < head)
        return false;
    char *text = strndup((const char *)block->payload + head, block->size - head);
    bool good = text && options_parse(options, text);
    free(text);
    return good;
}

int session_attach(const char *address)
{
    struct options options = {0};
    struct session *session = new_session();
    if (!session)
        return refuse_start(NULL, -ENOMEM);
    int error = pool_attach(&session->pool, address);
    if (!error &&
        (pool_is_abandoned(&session->pool) || !read_recorder_options(&session->pool, &options))) {
        pool_unmap(&session->pool);
        error = -EINVAL;
    }
    if (error) {
        /* EINVAL: the recorder has finished, and this process has merely inherited its variable. */
        if (error != -EINVAL && error != -EIDRM)
            notice("%s is not traced: cannot reach `luge record`: %s",
                   program_invocation_short_name, strerrordesc_np(-error));
        options_free(&options);
        munmap(session, sizeof *session);
        return error;
    }
    session->kind = SESSION_ATTACHED;
    ring_file_locate(session, options.output);
    take_options(&options);
    session->clock = pool_start_clock(&session->pool);
    publish(session, 0);
    return 0;
}

static void wait_for_slow_paths(void)
{
    uint64_t limit = clock_ns(CLOCK_MONOTONIC) + BUSY_PATIENCE_NS;
    FOR_EACH_TRACK(track)
        while (atomic_load(&track->busy) && clock_ns(CLOCK_MONOTONIC) < limit)
            sched_yield();
}

void session_halt(void)
{
    struct session *session = process.session;
    tracks_refresh_names();
    set_recording(false);
    halted = session;
    process.session = NULL;
    *process.epoch = ++last_epoch;
    wait_for_slow_paths();
    session->pool.header->closed = true;
    session->end_ticks = ticks_now();
}

struct session *session_halted(void)
{
    return halted;
}

static int adopt(void)
{
    struct session *parent = process.session, *inherited = parent ? parent : halted;
    struct session *session = NULL;
    process.session = halted = NULL;
    holders = 0;
    /* A line of forks would pile up its ancestors' sessions. But if a handler has forked in the
     * middle of an event, no track shows which of them that event will write to. */
    if (inherited && !self.level) {
        free_retired();
        retire(inherited);
    }
    if (parent && (session = map_zeros(sizeof *session))) {
        *session = *parent;
        session->is_forked = true;
        session->is_pinned = false;
    }
    if (session && session->kind != SESSION_ATTACHED) {
        session->pool_number = ++last_pool_number;
        int error = ring_file_create(session);
        if (error) {
            refuse_start(session, error);
            session = NULL;
        } else {
            pool_set_clock(&session->pool, session->clock);
            describe_options(session);
        }
    }
    if (!session)
        return -ENOMEM;
    trigger_start(session);
    publish(session, session->kind == SESSION_ATTACHED ? parent->image : 0);
    budget_start(session);
    return 0;
}

void session_adopt_fork(void)
{
    uint32_t epoch = EPOCH_FORKED;
    if (LIKELY(PEEK(*process.epoch) >= EPOCH_FIRST))
        return;
    if (atomic_compare_exchange_strong(process.epoch, &epoch, EPOCH_BEING_ADOPTED)) {
        bool was_unasked = self.unasked, whole = lock_reset();
        self.unasked = true;
        if (!whole)
            notice("process %d is not traced: it was forked while Luge was stuck in a change",
                   getpid());
        if (!whole || adopt()) {
            set_recording(false);
            process.session = NULL;
            *process.epoch = ++last_epoch;
        }
        self.unasked = was_unasked;
    }
    while (atomic_load(process.epoch) == EPOCH_BEING_ADOPTED)
        sched_yield();
}

void session_leave_parent(void)
{
    struct session *kept = process.session ? process.session : halted;
    *process.epoch = EPOCH_FORKED;
    if (kept && kept->kind != SESSION_ATTACHED)
        pool_discard(&kept->pool, self.level);
}

void session_check_recorder(const struct session *session)
{
    if (session->kind == SESSION_ATTACHED && pool_is_abandoned(&session->pool))
        set_recording(false);
}

bool session_is_vfork_child(void)
{
    struct session *session = session_hold();
    bool other = session && session->pid != getpid();
    session_drop(session);
    return other;
}
