#include "tools/attach/attachment.h"

#include "fdr/protocol/pool_run.h"
#include "tools/attach/agent.h"
#include "tools/attach/visit.h"
#include "tools/base/message.h"
#include "tools/record/recording.h"
#include "tools/recorder/life.h"
#include "tools/values/recipes.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define LOOK_NS (50 * NS_PER_MS)

static sigset_t endings;
static struct agent agent;

pid_t attachment_pid_of(struct words operands)
{
    char *end;
    long pid = operands.count == 1 ? strtol(*operands.items, &end, 10) : 0;
    return pid <= 0 || pid > INT32_MAX || *end ? 0 : (pid_t)pid;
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
    recipes_check(&recording.options.args, program.path, pid);
    if (!program.has_sleds && !patch_may_name(&recording.options.patch, program.path))
        patch_program(program.path);
}

void attachment_prepare(pid_t pid)
{
    signal(SIGCHLD, SIG_DFL);
    check(pid);
    sigemptyset(&endings);
    for (const int *each = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *each; each++)
        sigaddset(&endings, *each);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

uint32_t attachment_start(pid_t pid, bool takes_workers)
{
    /* The process's threads would come to wait for a stopped recorder. */
    if (recorder_drains(&recording))
        signal(SIGTSTP, SIG_IGN);
    pool_add_run_of(&recording.pool, pid);
    agent = agent_start(&recording, pid, takes_workers);
    recorder_start(&recording);
    uint32_t count = agent_wait(&agent);
    close(recording.store.presence_fd);
    if (count)
        return count;
    agent_finish(&agent);
    store_cancel(&recording.store);
    exit(EXIT_FAILURE);
}

void attachment_wait(uint64_t duration_ns)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t passed = 0; passed < duration_ns && recorder_has_users(&recording);
         passed = clock_ns(CLOCK_MONOTONIC) - start) {
        struct timespec wait = timespec_of(MIN(duration_ns - passed, LOOK_NS));
        if (sigtimedwait(&endings, NULL, &wait) > 0)
            return;
    }
}

bool attachment_end(void)
{
    return agent_finish(&agent);
}
