#include "runtime/session/recording.h"

#include "fdr/protocol/outcome.h"
#include "runtime/entry/xray/handlers.h"
#include "runtime/event/trigger.h"
#include "runtime/os/notice.h"
#include "runtime/session/service.h"
#include "runtime/sites/budget.h"
#include "runtime/sites/choices.h"

#include <errno.h>
#include <inttypes.h>

static int configure(void *session)
{
    return choices_configure(((struct session *)session)->origin != FROM_XRAY);
}

static void say_unmatched(const struct session *session)
{
    char text[OUTCOME_SIZE];
    if (outcome_unmatched(&session->pool, &session_options, text))
        notice("%s", text);
}

/* Code that cannot be patched has been reported, and scopes still work: no reason to fail. */
static void set_going(void)
{
    struct session *session = process.session;
    trigger_start(session);
    budget_start(session);
    handlers_update();
    service_start();
    modules_update(configure, session);
    choices_note_matches(session);
}

int recording_start(const struct session_plan *plan, struct options *options)
{
    int error = modules_update(NULL, NULL);
    if (error == -ENOMEM || (error = session_begin(plan, options)))
        return error;
    set_going();
    return 0;
}

int recording_start_from_text(const char *text, enum session_origin origin)
{
    struct options options = {0};
    int error = -EINVAL;
    if (!options_parse(&options, text)) {
        notice("%s", options.trouble);
    } else if (process.session && process.session->kind == SESSION_ATTACHED) {
        error = 0;
    } else if (process.session) {
        notice("this process records already; call luge_stop() before luge_start()");
        error = -EALREADY;
    } else {
        struct session_plan plan = {options.output ? options.output : DEFAULT_OUTPUT,
                                    options.ring ? options.ring : DEFAULT_RING, origin, 0};
        error = recording_start(&plan, &options);
    }
    options_free(&options);
    return error;
}

int recording_attach(const char *address)
{
    int error = session_attach(address);
    if (error)
        return error;
    /* What this pid left behind before its exec. */
    if (process.session->recorder_sees_pids)
        pool_seal_orphans(&process.session->pool, process.session->pid);
    set_going();
    return 0;
}

void recording_halt(void)
{
    bool is_xray = process.session->origin == FROM_XRAY;
    session_halt();
    process.sampling = false;
    process.trigger_ticks = UINT64_MAX;
    handlers_update();
    if (!is_xray)
        modules_update(choices_switch, &(struct switch_request){0});
}

static void say_outcome(const struct session *session, const struct log_totals *totals)
{
    char text[OUTCOME_SIZE];
    say_unmatched(session);
    if (outcome_triggers(&session->pool, &session_options, session->path, text))
        notice("%s", text);
    const struct fdr_summary_block *summary = &totals->summary;
    if (summary->lost_calls || summary->lost_events)
        notice("%" PRIu64 " calls and %" PRIu64
               " events were lost for want of a buffer; use a larger ring",
               summary->lost_calls, summary->lost_events);
    if (!totals->threads && !session->is_forked)
        notice("nothing was recorded in %s: %s", session->path,
               outcome_of_nothing(&session->pool, &session_options));
}

int recording_save(void)
{
    const struct session *session = session_halted();
    struct log_totals totals;
    if (*session->path) {
        int error = session_save_halted(&totals);
        if (error)
            return error;
        say_outcome(session, &totals);
    }
    session_forget_halted();
    return 0;
}
