/* The control half of luge.h. */
#include "fdr/base/output.h"
#include "fdr/pool/clock.h"
#include "runtime/entry/hooks.h"
#include "runtime/entry/public.h"
#include "runtime/entry/startup.h"
#include "runtime/event/own_work.h"
#include "runtime/event/slow/names.h"
#include "runtime/os/notice.h"
#include "runtime/session/control.h"
#include "runtime/session/end.h"
#include "runtime/session/service.h"
#include "runtime/session/start.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/modules.h"

#include <errno.h>

static int start(void *options)
{
    startup_join_recorder();
    return start_from_text(options, FROM_CALL);
}

int luge_start(const char *options)
{
    hooks_resolve(NULL);
    return locked_call(start, (void *)options);
}

static int refuse_idle(const char *function)
{
    notice("%s(): this process is not recording; call luge_start() first, or set LUGE_OPTIONS",
           function);
    return -ESRCH;
}

struct toggle {
    const char *function;
    const char *glob;
    bool on;
};

static int toggle(void *pointer)
{
    const struct toggle *call = pointer;
    end_if_over();
    if (!session_running())
        return refuse_idle(call->function);
    option_globs globs = {0};
    char trouble[OPTIONS_TROUBLE_SIZE];
    struct switch_request request = {call->glob ? &globs : NULL, call->on, NULL, NULL};
    int result = -EINVAL;
    if (call->glob && !options_add_globs(&globs, call->glob, trouble))
        notice("%s(): %s", call->function, trouble);
    else
        result = modules_update(choices_switch, &request);
    if (request.unmatched)
        notice("%s(): '%s' matches no function so far; `luge sleds BINARY` lists the names",
               call->function, request.unmatched);
    options_free_globs(&globs);
    return result;
}

int luge_on(const char *glob)
{
    return locked_call(toggle, &(struct toggle){"luge_on", glob, true});
}

int luge_off(const char *glob)
{
    return locked_call(toggle, &(struct toggle){"luge_off", glob, false});
}

uint64_t luge_now(void)
{
    return ticks_now();
}

struct snapshot {
    const char *path;
    uint64_t since;
};

/* Takes no lock and no heap: a crash handler may be the caller. */
static int save_snapshot(void *pointer)
{
    const struct snapshot *snapshot = pointer;
    if (!snapshot->path || !*snapshot->path) {
        notice("luge_snapshot() needs a file name");
        return -EINVAL;
    }
    process_adopt_fork();
    struct sink *sink = sink_hold();
    if (!sink)
        return refuse_idle("luge_snapshot");
    names_refresh();
    pool_check_clock(&sink->pool);
    struct save_request request = {.since = snapshot->since,
                                   .end_ticks = session_of(sink)->end_ticks};
    struct output_draft draft;
    int error = output_draft(&draft, snapshot->path);
    if (!error)
        error = output_publish(
            &draft, pool_save(&sink->pool, draft.fd, request, &(struct log_totals){0}), false);
    sink_drop(sink);
    if (error)
        notice("cannot write %s: %s", snapshot->path, output_trouble(error));
    return error;
}

int luge_snapshot(const char *path, uint64_t since)
{
    return own_work(save_snapshot, &(struct snapshot){path, since});
}

static int stop(void *unused)
{
    (void)unused;
    if (session_is_from(session_running(), FROM_COMMAND))
        return 0;
    /* Another process's luge_stop() has written the log. */
    if (session_running() && process.sink->pool.header->recorder.closed) {
        end_if_over();
        return 0;
    }
    if (session_running())
        end_stop();
    return session_stopped() ? end_save() : refuse_idle("luge_stop");
}

int luge_stop(void)
{
    int result = locked_call(stop, NULL);
    service_wait_for_end();
    return result;
}
