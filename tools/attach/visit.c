#include "tools/attach/visit.h"

#include "fdr/protocol/attach.h"
#include "fdr/protocol/handover.h"
#include "patcher/sled_map.h"
#include "tools/attach/favours.h"
#include "tools/attach/load.h"
#include "tools/attach/process/calls.h"
#include "tools/attach/process/target.h"
#include "tools/attach/refusals.h"
#include "tools/base/message.h"
#include "tools/plan/answer.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAVE_TRIES = 20, LEAVE_PAUSE_US = 1000 };

struct visit {
    pid_t pid;
    const struct recorder *recorder;
    const option_globs *patch;
    void *result; /* What the visitor changes there comes back. */
};

static enum visit_result run(void (*work)(const struct visit *), struct visit visit,
                             size_t result_size)
{
    int status = -1;
    void *shared =
        mmap(NULL, result_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (!child) {
        visit.result = memcpy(shared, visit.result, result_size);
        threads_prepare();
        target_open(visit.pid);
        target_read_modules();
        work(&visit);
        exit(EXIT_SUCCESS);
    }
    if (child < 0)
        say("cannot start a process: %s", strerror(errno));
    else if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        say("the work on process %d has ended by signal %d", visit.pid, WTERMSIG(status));
    if (child > 0)
        memcpy(visit.result, shared, result_size);
    if (shared != MAP_FAILED)
        munmap(shared, result_size);
    return !status                                                        ? VISIT_DONE
           : WIFEXITED(status) && WEXITSTATUS(status) == EXIT_TARGET_GONE ? VISIT_FOUND_NONE
                                                                          : VISIT_FAILED;
}

static int call_luge(uint64_t function, enum attach_action action, struct stay *stay)
{
    struct attach_request request = {
        .action = action, .is_own_thread = calls_have_own_thread(), .token = stay->token};
    strncpy(request.kind, handover_kind(), sizeof request.kind - 1);
    uint64_t address = calls_data(&request, sizeof request);
    int result =
        (int)call_and_watch(function, (const uint64_t[CALL_ARGUMENTS]){address}, favours_grant);
    target_read(address, &request, sizeof request);
    stay->token_address = request.token_address;
    return result;
}

bool patch_may_name(const option_globs *patch, const char *path)
{
    bool found = false;
    for (size_t i = 0; !found && i < patch->count; i++) {
        struct text file = {0};
        text_format(&file, "%.*s", (int)strcspn(patch->items[i], ":"), patch->items[i]);
        const char *name = basename(text_string(&file));
        found = !fnmatch(name, basename(path), 0);
        text_put(&file, ".so*");
        found |= !fnmatch(basename(text_string(&file)), basename(path), 0);
        text_free(&file);
    }
    return found;
}

/* Now, into the cache, so that no thread of the process has to wait for the plan. */
static void plan_ahead(const struct module *module)
{
    struct text answer = {0};
    plan_answer(module->elf, &module->file, module->first->path, target.pid, &answer);
    text_free(&answer);
}

static void check(const struct visit *visit)
{
    struct sighted_program *program = visit->result;
    struct sled_map map;
    refuse_if_unfit();
    program->has_sleds = !sled_map_read(&map, target.program->elf) && map.function_count;
    snprintf(program->path, sizeof program->path, "%s", target.program->first->path);
    char *mark = strstr(program->path, " (deleted)");
    if (mark)
        *mark = '\0';
    for (const struct module *module = target.modules;
         module < target.modules + target.module_count; module++)
        if (module->elf && ((module == target.program && !program->has_sleds) ||
                            patch_may_name(visit->patch, module->first->path)))
            plan_ahead(module);
}

enum visit_result visit_to_check(pid_t pid, const option_globs *patch,
                                 struct sighted_program *program)
{
    return run(check, (struct visit){.pid = pid, .patch = patch, .result = program},
               sizeof *program);
}

static void join(const struct visit *visit)
{
    refuse_if_unfit();
    favours_prepare(visit->recorder);
    calls_begin();
    int error = call_luge(load_luge(), ATTACH_JOIN, visit->result);
    calls_end();
    if (error == -EALREADY)
        target_refuse("it records already; `luge status %d` tells more", target.pid);
    if (error == -EPROTO)
        target_refuse("it has another version of Luge in it; use that version's `luge`");
    if (favours_pool_error())
        target_refuse("cannot hand it the recording: %s; if its main thread has ended, start "
                      "it under `luge record`",
                      strerror(-favours_pool_error()));
    if (error)
        target_refuse("it cannot record: %s", output_trouble(error));
}

enum visit_result visit_to_join(pid_t pid, const struct recorder *recorder, struct stay *stay)
{
    return run(join, (struct visit){.pid = pid, .recorder = recorder, .result = stay},
               sizeof *stay);
}

static void leave(const struct visit *visit)
{
    if (!target.symbols.luge_attach__at || !target.program)
        target_is_gone();
    refuse_if_untouchable();
    int left = 0;
    /* A borrowed thread may itself be in the way, and moves on only between our calls. */
    for (int tries = 0; tries < LEAVE_TRIES; tries++, usleep(LEAVE_PAUSE_US)) {
        calls_begin();
        bool has_waited = calls_have_own_thread();
        left = call_luge(target.symbols.luge_attach__at, ATTACH_LEAVE, visit->result);
        calls_end();
        if (left <= 0 || has_waited)
            break;
    }
    if (left < 0)
        target_refuse("%s", output_trouble(left));
    if (left)
        say("%d functions of process %d are off but not as they were, since a thread stayed in "
            "them; the next attach puts them back",
            left, target.pid);
}

enum visit_result visit_to_leave(pid_t pid, const struct stay *stay)
{
    struct stay copy = *stay;
    target_verb = "put back the code of";
    return run(leave, (struct visit){.pid = pid, .result = &copy}, sizeof copy);
}

bool stay_includes(const struct stay *stay, pid_t pid)
{
    uint64_t token = 0;
    struct iovec here = {&token, sizeof token}, there = {(void *)stay->token_address, sizeof token};
    return stay->token_address && process_vm_readv(pid, &here, 1, &there, 1, 0) == sizeof token &&
           token == stay->token;
}
