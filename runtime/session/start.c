#include "runtime/session/start.h"

#include "fdr/base/output.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/recorder.h"
#include "fdr/protocol/orders.h"
#include "fdr/protocol/pool_options.h"
#include "fdr/protocol/pool_run.h"
#include "runtime/os/notice.h"
#include "runtime/session/end.h"
#include "runtime/session/fork.h"
#include "runtime/session/recorder.h"
#include "runtime/session/service.h"
#include "runtime/sites/budget/budget.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/modules.h"

#include <stdlib.h>
#include <string.h>

/* pthread_once() would end a process whose sandbox refuses futex calls. */
void start_following(void)
{
    static const struct session_calls calls = {fork_adopt, end_leave, service_main_thread_ends};
    if (!atomic_exchange(&process.session, &calls))
        fork_watch();
}

static int configure(void *session)
{
    return choices_configure(&session_options, !session_is_from(session, FROM_XRAY));
}

/* Code that cannot be patched has been reported, and scopes still work: no reason to fail. */
static int set_going(struct session *session, struct options *options)
{
    struct options earlier = session_options;
    session_options = *options;
    *options = (struct options){0};
    session->sink.clock = pool_start_clock(&session->sink.pool);
    session->followed_order = ORDER_NONE;
    session_describe_and_publish(session);
    budget_start(&session->sink, session_options.budget_ppm);
    /* The first barrier registers the process, which is slow once it has threads. */
    live_synchronize();
    modules_want_hooks();
    modules_update(configure, session);
    /* Only now has everything let go of their globs. */
    options_free(&earlier);
    service_start();
    return 0;
}

static int refuse(struct session *session, int error)
{
    notice("cannot record to %s: %s",
           session && *session->store.path ? session->store.path : "memory", output_trouble(error));
    if (session)
        session_free(session);
    return error;
}

static int prepare(const struct session_plan *plan, struct session **session)
{
    session_forget_stopped();
    if (modules_update(NULL, NULL) == -ENOMEM)
        return -ENOMEM;
    return (*session = session_new(plan)) ? 0 : refuse(NULL, -ENOMEM);
}

static int start_alone(struct session *session, const char *output, const struct options *options)
{
    int error = session_make_pool(session, output, false);
    if (error)
        return error;
    pool_add_options(&session->sink.pool, options);
    pool_add_run_of(&session->sink.pool, getpid());
    return 0;
}

static void tell_of_files(const struct session *session, const char *output)
{
    const struct store *store = &session->store;
    if (strcmp(store->path, output) != 0)
        notice("%s is in use by a running process, so this one records to %s", output, store->path);
    if (store->ring_error)
        notice("%s cannot hold the ring, which stays in memory until the end: %s", store->path,
               output_trouble(store->ring_error));
}

int start_for_xray(const struct session_plan *plan, struct options *options)
{
    struct session *session;
    int error = prepare(plan, &session);
    if (error)
        return error;
    if ((error = start_alone(session, plan->output, options)))
        return refuse(session, error);
    tell_of_files(session, session->store.path);
    return set_going(session, options);
}

static int go_on_with_joined(struct session *session)
{
    struct options options = {0};
    char *text = pool_options_text(&session->sink.pool);
    bool is_read = options_parse_plainly(&options, text);
    free(text);
    if (is_read)
        return set_going(session, &options);
    options_free(&options);
    return refuse(session, -EBADMSG);
}

static int start_with_options(struct options *options, const char *variable)
{
    char output[PATH_MAX];
    struct session_plan plan = {.origin = variable ? FROM_ENVIRONMENT : FROM_CALL,
                                .ring = options_ring_or_default(options)};
    struct session *session;
    int error = prepare(&plan, &session);
    if (error)
        return error;
    error = variable ? recorder_join_ancestor(session, variable) : NO_RECORDER;
    if (error != NO_RECORDER)
        return error ? refuse(session, error) : go_on_with_joined(session);
    if (!output_absolute(output, options->output ? options->output : DEFAULT_OUTPUT) ||
        !options_set(options, "output", output))
        return refuse(session, -ENAMETOOLONG);
    if ((error = recorder_start(session, options, variable)) == NO_RECORDER)
        error = start_alone(session, output, options);
    if (error)
        return refuse(session, error);
    tell_of_files(session, output);
    set_going(session, options);
    if (session_options.triggers.globs.count && !pool_has_recorder(&session->sink.pool))
        warning("`trigger` saves nothing, since the recorder could not be started; put this "
                "version's `luge` on PATH, and allow the program to run it");
    return 0;
}

int start_from_text(const char *text, enum session_origin origin)
{
    struct options options = {0};
    int error = -EINVAL;
    end_if_over();
    if (!options_parse(&options, text)) {
        notice("%s", options.trouble);
    } else if (session_is_from(session_running(), FROM_COMMAND)) {
        error = 0;
    } else if (session_running()) {
        notice("this process records already; call luge_stop() before luge_start()");
        error = -EALREADY;
    } else {
        error = start_with_options(&options, origin == FROM_ENVIRONMENT ? text : NULL);
    }
    options_free(&options);
    return error;
}

int start_under_command(const char *address)
{
    struct session *session;
    int error = prepare(&(struct session_plan){.origin = FROM_COMMAND}, &session);
    if (error)
        return error;
    if (!(error = recorder_join_command(session, address)))
        return go_on_with_joined(session);
    /* With no recorder, this process has merely inherited the variable of one that has finished. */
    if (error != NO_RECORDER)
        notice("%s is not traced: cannot join `luge record`: %s", program_invocation_short_name,
               output_trouble(error));
    session_free(session);
    return error;
}

int start_under_attach(void)
{
    struct session *session;
    int error = prepare(&(struct session_plan){.origin = FROM_COMMAND}, &session);
    if (error)
        return error;
    session->is_paused = true;
    if (!(error = recorder_join_attach(session)))
        return go_on_with_joined(session);
    session_free(session);
    return error;
}
