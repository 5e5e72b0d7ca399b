/* luge attach: records a running process, and then leaves it as it was. */
#include "fdr/protocol/pool_run.h"
#include "tools/attach/agent.h"
#include "tools/attach/visit.h"
#include "tools/base/message.h"
#include "tools/base/text.h"
#include "tools/commands.h"
#include "tools/record/recording.h"
#include "tools/recorder/life.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define LOOK_NS (50 * NS_PER_MS)

static const struct usage usage = {
    "luge attach PID [OPTIONS] [--for TIME]",
    "Records a running process until Ctrl-C, and then leaves it as it was.",
    "  luge attach 4242 --for 5s\n"
    "  luge attach $(pgrep -o nginx) --workers --trigger 'ngx_http_process_request>5ms'\n",
};

static uint64_t duration_ns = UINT64_MAX;
static bool takes_workers;

static const struct flag flags[] = {
    {"for", "TIME", flag_time, &duration_ns, "Leave after TIME, such as 10s"},
    {"workers", NULL, flag_switch, &takes_workers,
     "Also take the processes that it has forked so far"},
    {0},
};

static pid_t parse(int argc, char **argv)
{
    struct words operands = {0};
    char *end;
    recording_read_environment();
    flags_parse(argc, argv, &usage, (const struct flag *const[]){flags, recording_flags, NULL},
                &operands);
    long pid = operands.count == 1 ? strtol(*operands.items, &end, 10) : 0;
    if (pid <= 0 || pid > INT32_MAX || *end)
        fail(EXIT_USAGE, "name one process by its pid, as in: luge attach 4242");
    return (pid_t)pid;
}

static void add_patch(const char *path, const char *glob)
{
    struct text value = {0};
    /* These would have a meaning in the option. */
    for (const char *at = basename(path); *at; at++)
        text_add(&value, strchr(":@[\\", *at) ? "?" : at, 1);
    text_format(&value, "%s%s", *glob ? ":" : "", glob);
    if (!options_set(&recording.options, "patch", text_string(&value)))
        fail(EXIT_FAILURE, "%s", recording.options.trouble);
    text_free(&value);
}

/* A function that has detours costs a little even while it is off. So with `only`, the rest get
 * none, unless they may be switched on later. */
static void patch_program(const char *path)
{
    const struct options *options = &recording.options;
    bool takes_all = !options->only.count || options->control || options->triggers.globs.count;
    if (takes_all)
        add_patch(path, "");
    for (size_t i = 0; !takes_all && i < options->only.count; i++)
        add_patch(path, options->only.items[i]);
}

static void check(pid_t pid)
{
    struct sighted_program program = {0};
    enum visit_result result = visit_to_check(pid, &recording.options.patch, &program);
    if (result == VISIT_FOUND_NONE)
        fail(EXIT_FAILURE, "there is no process %d; `pgrep NAME` finds the right pid", pid);
    if (result == VISIT_FAILED)
        exit(EXIT_FAILURE);
    if (!program.has_sleds && !patch_may_name(&recording.options.patch, program.path))
        patch_program(program.path);
}

/* Or until every process has ended. */
static void wait_for_end(const sigset_t *endings)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t passed = 0; passed < duration_ns && recorder_has_users(&recording);
         passed = clock_ns(CLOCK_MONOTONIC) - start) {
        struct timespec wait = timespec_of(MIN(duration_ns - passed, LOOK_NS));
        if (sigtimedwait(endings, NULL, &wait) > 0)
            return;
    }
}

int attach_command(int argc, char **argv)
{
    pid_t pid = parse(argc, argv);
    signal(SIGCHLD, SIG_DFL);
    check(pid);
    sigset_t endings;
    sigemptyset(&endings);
    for (const int *each = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *each; each++)
        sigaddset(&endings, *each);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    recording_open();
    pool_add_run_of(&recording.pool, pid);

    struct agent agent = agent_start(&recording, pid, takes_workers);
    recorder_start(&recording);
    uint32_t count = agent_wait(&agent);
    close(recording.store.presence_fd);
    if (!count) {
        agent_finish(&agent);
        store_cancel(&recording.store);
        return EXIT_FAILURE;
    }
    const char *until = duration_ns == UINT64_MAX ? "; Ctrl-C ends it" : "";
    if (count > 1)
        say("recording process %d and %u of its workers%s", pid, count - 1, until);
    else
        say("recording process %d%s", pid, until);
    wait_for_end(&endings);
    uint64_t end_ticks = recorder_now(&recording);
    bool is_as_it_was = agent_finish(&agent);
    recording_finish(&(struct run_outcome){0}, end_ticks, false);
    return is_as_it_was ? EXIT_SUCCESS : EXIT_FAILURE;
}
