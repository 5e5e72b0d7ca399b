/* A middle process starts the program and exits, which leaves the program to init. It is made with
 * no exit signal, and only waitpid(__WCLONE) sees such a child. Both run on our memory until the
 * exec, so they call nothing but syscall(). */
#include "runtime/os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* clone() under a name that no sanitizer replaces. */
int __clone(int (*run)(void *), void *stack_top, int flags, void *argument, ...);

enum { STACK_SIZE = 32 << 10, CLOSE_RANGE = 436, DESCRIPTORS_MAX = 1 << 20 };

struct spawn {
    const char *path;
    char *const *argv, *const *environment;
    int fd;
    bool middle_stays;
    _Alignas(16) char stacks[2][STACK_SIZE];
};

static int run_program(void *pointer)
{
    const struct spawn *spawn = pointer;
    syscall(SYS_fcntl, spawn->fd, F_SETFD, 0);
    syscall(SYS_execve, spawn->path, spawn->argv, spawn->environment);
    return (int)syscall(SYS_exit_group, 127);
}

static void close_everything(void)
{
    struct rlimit limit = {DESCRIPTORS_MAX, 0};
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    if (syscall(CLOSE_RANGE, 0, ~0U, 0))
        for (rlim_t fd = 0; fd < limit.rlim_cur && fd < DESCRIPTORS_MAX; fd++)
            syscall(SYS_close, fd);
}

static int run_middle(void *pointer)
{
    struct spawn *spawn = pointer;
    syscall(SYS_setsid);
    int program = __clone(run_program, spawn->stacks[1] + STACK_SIZE,
                          CLONE_VM | CLONE_VFORK | SIGCHLD, spawn);
    if (spawn->middle_stays && program > 0) {
        close_everything();
        syscall(SYS_chdir, "/");
        syscall(SYS_prctl, PR_SET_NAME, "luge-parent");
        syscall(SYS_wait4, program, NULL, 0, NULL);
    }
    return (int)syscall(SYS_exit_group, 0);
}

/* After unshare(CLONE_NEWPID), the next child would be the new namespace's init. */
static bool children_get_another_pid_space(void)
{
    struct stat ours, theirs;
    return !stat("/proc/self/ns/pid", &ours) &&
           (stat("/proc/self/ns/pid_for_children", &theirs)
                ? !lstat("/proc/self/ns/pid_for_children", &theirs)
                : theirs.st_ino != ours.st_ino);
}

static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

/* qemu-user makes no child without SIGCHLD, so there the signal is taken away again. */
static int spawn_with_signal(struct spawn *spawn)
{
    sigset_t before, child;
    sigpending(&before);
    int middle = __clone(run_middle, spawn->stacks[0] + STACK_SIZE, SIGCHLD, spawn);
    if (middle < 0)
        return -errno;
    syscall(SYS_wait4, middle, NULL, 0, NULL);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if (!sigismember(&before, SIGCHLD))
        sigtimedwait(&child, NULL, &(struct timespec){0});
    return 0;
}

int spawn_unseen(const char *path, char *const argv[], char *const environment[], int fd)
{
    /* An orphan that came back to us would be an ordinary child, so its parent has to stay. */
    static int staying_middle;
    struct spawn spawn = {path, argv, environment, fd, adopts_orphans(), {{0}}};
    if (children_get_another_pid_space())
        return -EXDEV;
    if (staying_middle)
        syscall(SYS_wait4, staying_middle, NULL, __WCLONE | WNOHANG, NULL);
    int middle = __clone(run_middle, spawn.stacks[0] + STACK_SIZE,
                         spawn.middle_stays ? 0 : CLONE_VM | CLONE_VFORK, &spawn);
    if (middle < 0)
        return errno == EINVAL && !spawn.middle_stays ? spawn_with_signal(&spawn) : -errno;
    if (spawn.middle_stays)
        staying_middle = middle;
    else
        syscall(SYS_wait4, middle, NULL, __WCLONE, NULL);
    return 0;
}
