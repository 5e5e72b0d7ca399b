#include "tools/attach/agent.h"

#include "fdr/base/process.h"
#include "tools/attach/visit.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/recorder/processes.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define AGENT_NAME "luge-agent"

/* Processes may fork while we go through them. */
enum { SWEEPS_MAX = 16, ANCESTORS_MAX = 64 };

static struct {
    const struct recorder *recorder;
    pid_t first;
    struct stat program;
    uint64_t token;
    struct stay *stays;
    size_t stay_count;
    pid_t *visited;
    size_t visited_count;
    uint32_t joined;
    bool has_failed;
} work;

static bool find_program(pid_t pid, struct stat *program)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return !stat(path, program);
}

/* Whether it runs the same program as the first, and has not been visited. */
static bool is_candidate(pid_t pid)
{
    struct stat program;
    for (size_t i = 0; i < work.visited_count; i++)
        if (work.visited[i] == pid)
            return false;
    return find_program(pid, &program) && program.st_dev == work.program.st_dev &&
           program.st_ino == work.program.st_ino;
}

static const struct stay *stay_of(pid_t pid)
{
    for (size_t i = 0; i < work.stay_count; i++)
        if (stay_includes(&work.stays[i], pid))
            return &work.stays[i];
    return NULL;
}

static enum visit_result join(pid_t pid)
{
    struct stay stay = {.token = work.token};
    enum visit_result result = visit_to_join(pid, work.recorder, &stay);
    ARRAY_ADD(work.visited, work.visited_count) = pid;
    ARRAY_ADD(work.stays, work.stay_count) = stay;
    work.joined += result == VISIT_DONE;
    return result;
}

static bool descends_from_first(pid_t pid)
{
    struct process_status status = {.parent = pid};
    for (int i = 0; i < ANCESTORS_MAX && status.parent != work.first; i++)
        if (!process_status(status.parent, &status))
            return false;
    return status.parent == work.first;
}

static bool join_if_worker(pid_t pid, void *unused)
{
    (void)unused;
    if (is_candidate(pid) && descends_from_first(pid) && !stay_of(pid))
        join(pid);
    return true;
}

static bool leave_if_attached(pid_t pid, void *unused)
{
    (void)unused;
    const struct stay *stay = is_candidate(pid) ? stay_of(pid) : NULL;
    if (stay) {
        ARRAY_ADD(work.visited, work.visited_count) = pid;
        work.has_failed |= visit_to_leave(pid, stay) == VISIT_FAILED;
    }
    return true;
}

static void sweep(bool (*visit)(pid_t pid, void *context))
{
    size_t before = SIZE_MAX;
    for (int i = 0; i < SWEEPS_MAX && before != work.visited_count; i++) {
        before = work.visited_count;
        processes_for_each(visit, NULL);
    }
}

/* Or the recording would seem to be in use after the recorder's death. */
static void let_go_of(struct recorder *recorder)
{
    store_close(&recorder->store);
    close(recorder->watch_fd);
    pool_unmap(&recorder->pool);
}

static _Noreturn void run(struct recorder *recorder, bool takes_workers, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, AGENT_NAME);
    work.recorder = recorder;
    work.token = process_random() | 1;
    find_program(work.first, &work.program);
    if (join(work.first) == VISIT_FOUND_NONE)
        say("process %d has ended, or has started another program", work.first);
    if (work.joined && takes_workers)
        sweep(join_if_worker);
    let_go_of(recorder);
    send(socket, &work.joined, sizeof work.joined, MSG_NOSIGNAL);
    /* Until the recorder closes its end, or dies. */
    while (read(socket, &(char){0}, 1) > 0)
        continue;
    work.visited_count = 0;
    sweep(leave_if_attached);
    _exit(work.has_failed);
}

struct agent agent_start(struct recorder *recorder, pid_t pid, bool takes_workers)
{
    int sockets[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) ? -1 : fork();
    if (child < 0) {
        int error = errno;
        store_cancel(&recorder->store);
        fail(EXIT_FAILURE, "cannot start a process: %s", strerror(error));
    }
    close(sockets[!child ? 0 : 1]);
    work.first = pid;
    if (!child)
        run(recorder, takes_workers, sockets[1]);
    return (struct agent){child, sockets[0]};
}

uint32_t agent_wait(const struct agent *agent)
{
    uint32_t joined = 0;
    if (recv(agent->socket, &joined, sizeof joined, MSG_WAITALL) != sizeof joined)
        say("the process that was attaching has died");
    return joined;
}

bool agent_finish(const struct agent *agent)
{
    int status;
    close(agent->socket);
    return waitpid(agent->pid, &status, 0) == agent->pid && !status;
}
