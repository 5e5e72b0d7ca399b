#include "runtime/event/trigger.h"

#include "fdr/base/output.h"
#include "fdr/pool/eviction.h"
#include "runtime/os/notice.h"
#include "runtime/session/service.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static uint64_t thresholds[TRIGGERS_MAX];
static uint32_t file_count;

/* By file number: the call that is to be saved there; its id is 0 if there is none. */
static struct fdr_trigger_block pending[TRIGGER_FILES_MAX];
static _Atomic bool pending_locked;

static void lock_pending(void)
{
    while (atomic_exchange(&pending_locked, true))
        sched_yield();
}

void trigger_start(const struct session *session)
{
    const option_triggers *triggers = &session_options.triggers;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < triggers->globs.count; i++) {
        thresholds[i] = MAX(fdr_clock_ticks(&session->clock, triggers->ns[i]), 1);
        least = MIN(least, thresholds[i]);
    }
    file_count = (uint32_t)options_trigger_files(&session_options);
    if (triggers->globs.count)
        memset(pending, 0, file_count * sizeof *pending);
    pending_locked = false;
    process.trigger_ticks = least;
}

uint64_t trigger_watched_since(const struct track *track)
{
    const struct frame *frames = PEEK(track->frames);
    uint64_t since = track->fired_since;
    for (uint32_t depth = 1; depth <= track_depth(track); depth++)
        if (PEEK(process.ids[frame_id(&frames[depth])]) & ID_WATCHED)
            return since && service_is_saving() ? MIN(since, frames[depth].start)
                                                : frames[depth].start;
    return service_is_saving() ? since : 0;
}

/* Takes the file of the quickest call so far, if this one is slower. Processes share the files. */
static int take_file(struct pool_header *header, uint64_t ticks)
{
    for (;;) {
        uint32_t quickest = 0;
        for (uint32_t i = 1; i < file_count; i++)
            if (PEEK(header->slowest_ticks[i]) < PEEK(header->slowest_ticks[quickest]))
                quickest = i;
        uint64_t old = header->slowest_ticks[quickest];
        if (old >= ticks)
            return -1;
        if (atomic_compare_exchange_strong(&header->slowest_ticks[quickest], &old, ticks))
            return (int)quickest;
    }
}

void trigger_check(struct track *track, const struct frame *frame, uint64_t end)
{
    struct pool *pool = &PEEK(track->session)->pool;
    struct pool_header *header = pool->header;
    uint32_t id = frame_id(frame), flags = PEEK(process.ids[id]);
    uint64_t start = frame->start;
    if (!(flags & ID_WATCHED) || end - start < thresholds[flags >> ID_TRIGGER_SHIFT])
        return;
    header->slow_calls++;
    lock_pending();
    int file = take_file(header, end - start);
    if (file >= 0)
        pending[file] = (struct fdr_trigger_block){start, end, track->identity.image, id,
                                                   track->identity.serial};
    pending_locked = false;
    if (file < 0)
        return;
    if (!service_is_saving() || !track->fired_since)
        track->fired_since = start;
    pool_hold_newest(pool, true);
    service_wake_watcher();
}

static void save(struct session *session, uint32_t file, const struct fdr_trigger_block *call)
{
    struct pool_header *header = session->pool.header;
    char infix[32], path[PATH_MAX];
    snprintf(infix, sizeof infix, "slow-%u", file + 1);
    struct save_request request = {.since = call->start_ticks,
                                   .until = call->end_ticks,
                                   .end_ticks = call->end_ticks,
                                   .trigger = call};
    struct output_draft draft;
    int error =
        output_name_with(path, session->path, infix) ? output_draft(&draft, path) : -ENAMETOOLONG;
    if (!error) {
        error = session_write(session, draft.fd, request, &(struct log_totals){0});
        /* A slower call may have taken the file meanwhile. */
        if (!error && header->slowest_ticks[file] != call->end_ticks - call->start_ticks)
            error = -ECANCELED;
        if (!(error = output_publish(&draft, error, header->slow_file_written[file])))
            header->slow_file_written[file] = true;
    }
    if (error && error != -ECANCELED)
        warning("cannot save a slow call as %s: %s", path, output_trouble(error));
}

void trigger_save_pending(void)
{
    struct session *session = session_hold();
    for (uint32_t file = 0; session && file < file_count; file++) {
        lock_pending();
        struct fdr_trigger_block call = pending[file];
        pending[file].id = 0;
        pending_locked = false;
        if (call.id)
            save(session, file, &call);
    }
    if (session)
        pool_hold_newest(&session->pool, false);
    session_drop(session);
}
