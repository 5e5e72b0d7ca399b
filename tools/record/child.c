#include "tools/record/child.h"

#include "fdr/base/clock.h"
#include "tools/base/message.h"
#include "tools/base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, KILLED_BASE = 128 };
/* A daemon may be between a fork and an exec, and so out of the pool for a moment. */
enum { LOOK_MS = 5, GRACE_MS = 200, NOTICE_MS = 1000 };

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static sigset_t awaited, original_mask;
static struct sigaction original_child_action;
static pid_t child, witness;
static int witness_socket = -1;

/* 0 if it can be run. */
static int check_file(const char *path)
{
    struct stat file;
    if (stat(path, &file))
        return errno;
    return S_ISDIR(file.st_mode) ? EISDIR : access(path, X_OK) ? errno : 0;
}

char *child_check(const char *command)
{
    struct text path = {0};
    text_put(&path, command);
    const char *folders = getenv("PATH");
    int error = strchr(command, '/') ? check_file(command) : folders ? ENOENT : 0;
    for (const char *at = strchr(command, '/') ? NULL : folders; at && error;) {
        int length = (int)strcspn(at, ":");
        path.size = 0;
        text_format(&path, "%.*s%s%s", length, at, length ? "/" : "", command);
        int found = check_file(text_string(&path));
        error = !found || found == EACCES ? found : error;
        at = at[length] ? at + length + 1 : NULL;
    }
    if (error)
        fail(error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE, "cannot run %s: %s%s", command,
             strerror(error),
             !strchr(command, '/') && !check_file(command)
                 ? "; for the one in this folder, put ./ before it"
                 : "");
    return text_string(&path);
}

/* A signal to the whole process group reaches the command by itself, and must not come twice.
 * Nothing in it tells that it was one, except that a bystander in the group gets it too. */
static _Noreturn void bear_witness(int socket)
{
    for (int number; read(socket, &number, sizeof number) == sizeof number;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool seen = sigtimedwait(&one, NULL, &(struct timespec){0, LOOK_MS * NS_PER_MS}) == number;
        if (write(socket, &seen, sizeof seen) < 0)
            break;
    }
    _exit(0);
}

static bool went_to_group(int number)
{
    bool seen = false;
    return write(witness_socket, &number, sizeof number) > 0 &&
           read(witness_socket, &seen, sizeof seen) > 0 && seen;
}

void child_prepare(void)
{
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++)
        sigaddset(&awaited, passed_on[i]);
    sigset_t blocked = awaited;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &original_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return;
    if (!(witness = fork())) {
        prctl(PR_SET_NAME, "signal-witness");
        dup2(sockets[1], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        bear_witness(STDIN_FILENO);
    }
    close(sockets[1]);
    witness_socket = sockets[0];
}

void child_start(char **command, const int *streams)
{
    if ((child = fork()) < 0)
        fail(EXIT_FAILURE, "cannot start %s: %s", command[0], strerror(errno));
    if (child)
        return;
    for (int fd = 0; streams && fd <= STDERR_FILENO; fd++)
        if (streams[fd] >= 0)
            dup2(streams[fd], fd);
    sigaction(SIGCHLD, &original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    execvp(command[0], command);
    int error = errno;
    say("cannot run %s: %s", command[0], strerror(error));
    _exit(error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE);
}

/* Returns whether any child is left. */
static bool reap(int *status)
{
    int any;
    for (pid_t ended; (ended = waitpid(-1, &any, WNOHANG));) {
        if (ended < 0)
            return false;
        if (ended == child) {
            *status = any;
            child = 0;
        }
    }
    return true;
}

void child_wait_for_daemons(bool (*has_traced_processes)(void))
{
    int ignored, alone_ms = 0;
    for (int waited_ms = 0; (reap(&ignored) || has_traced_processes()) && alone_ms < GRACE_MS;
         waited_ms += LOOK_MS) {
        alone_ms = has_traced_processes() ? 0 : alone_ms + LOOK_MS;
        if (waited_ms == NOTICE_MS)
            say("the command has ended, but processes that it started are still recorded; Ctrl-C "
                "ends the log and leaves them running");
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){0, LOOK_MS * NS_PER_MS});
        if (number > 0 && number != SIGCHLD)
            return;
    }
}

int child_wait(void)
{
    int status = 0;
    while (child) {
        int number = sigwaitinfo(&awaited, NULL);
        if (number == SIGCHLD)
            reap(&status);
        else if (number > 0 && (!went_to_group(number) || getpgid(child) != getpgrp()))
            kill(child, number);
    }
    close(witness_socket);
    if (witness > 0)
        waitpid(witness, NULL, 0);
    return status;
}

void child_imitate(int status)
{
    if (!WIFSIGNALED(status))
        exit(WEXITSTATUS(status));
    /* A core of ours would replace the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(WTERMSIG(status));
    exit(KILLED_BASE + WTERMSIG(status));
}
