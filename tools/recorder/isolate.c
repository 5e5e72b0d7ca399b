#include "tools/recorder/isolate.h"

#include "fdr/base/hash.h"
#include "tools/base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_FD = STDERR_FILENO + 1, CPU_SECONDS_MAX = 300, PIPE_SIZE = 1 << 20 };

static void be_first_victim_of_oom(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static void exit_at_once(void)
{
    _exit(EXIT_FAILURE);
}

static _Noreturn void work_in_child(int pipe, isolated_work *work, const void *context)
{
    prctl(PR_SET_NAME, "luge-planner");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The recorder's descriptors hold locks, and what it runs at its exit is not for us. */
    dup2(pipe, ANSWER_FD);
    closefrom(ANSWER_FD + 1);
    atexit(exit_at_once);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_MAX, CPU_SECONDS_MAX});
    be_first_victim_of_oom();

    struct text answer = {0};
    work(context, &answer);
    FILE *stream = fdopen(ANSWER_FD, "w");
    uint64_t size = answer.size;
    if (stream && fwrite(&size, sizeof size, 1, stream) && size)
        fwrite(answer.start, size, 1, stream);
    _exit(!stream || fclose(stream));
}

static int add_answer(struct board_writer *board, struct bytes question, isolated_work *work,
                      const void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -errno;
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    pid_t child = fork();
    if (!child)
        work_in_child(ends[1], work, context);
    int error = child < 0 ? -errno : 0;
    close(ends[1]);
    uint64_t size;
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): one such process at a time.
    if (!error && read(ends[0], &size, sizeof size) != sizeof size)
        error = -EPIPE;
    if (!error)
        error = size ? board_add(board, question.start, question.size, ends[0], size) : -ENOENT;
    close(ends[0]);
    /* Its status says nothing: `luge record` may have collected it, with its other children. */
    if (child > 0)
        waitpid(child, NULL, 0);
    return error;
}

int isolate_answer(struct recorder *recorder, struct bytes question, isolated_work *work,
                   const void *context)
{
    /* Each question is worked on once, though every process of a tree asks. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table deadly;
    uint64_t key = hash_bytes(0, question.start, question.size) | 1;
    pthread_mutex_lock(&lock);
    int error = table_get(&deadly, key) ? -EPIPE : 0;
    if (!error && !board_find(&recorder->board.view, question.start, question.size).iov_base &&
        (error = add_answer(&recorder->board, question, work, context)) == -EPIPE)
        table_set(&deadly, key, 1);
    board_shrink(&recorder->board.view);
    pthread_mutex_unlock(&lock);
    return error;
}
