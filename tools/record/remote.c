#include "tools/record/remote.h"

#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_S = 120, PROC_PATH_SIZE = 64 };

static bool find_socket_name(pid_t pid, char name[CONTROL_NAME_LENGTH + 1])
{
    char pattern[PROC_PATH_SIZE];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/comm", pid);
    glob_t threads = {0};
    bool found = false;
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc && !found; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "re");
        int length = 0;
        if (file && fgets(name, CONTROL_NAME_LENGTH + 1, file))
            sscanf(name, CONTROL_NAME_PREFIX "%*[0-9a-f]%n", &length);
        found = length == CONTROL_NAME_LENGTH;
        if (file)
            fclose(file);
    }
    globfree(&threads);
    return found;
}

/* `luge record` has the pid that a shell's $! gives, and its command is the one that is meant. */
static pid_t recorded_child(pid_t pid, char name[CONTROL_NAME_LENGTH + 1])
{
    char path[PROC_PATH_SIZE], text[PATH_MAX] = "", *at = text;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    FILE *file = fopen(path, "re");
    if (file) {
        (void)!fgets(text, sizeof text, file);
        fclose(file);
    }
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10));)
        if (find_socket_name(child, name))
            return child;
    return 0;
}

/* An abstract socket belongs to a network namespace. Root may enter a container's. */
static void enter_network_of(pid_t pid)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    struct stat theirs, ours;
    if (stat(path, &theirs) || stat("/proc/self/ns/net", &ours) || theirs.st_ino == ours.st_ino)
        return;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || setns(fd, CLONE_NEWNET))
        fail(EXIT_FAILURE,
             "process %d is in another network namespace; run this inside it, or as root", pid);
    close(fd);
}

static bool is_recorder(pid_t pid)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    struct stat theirs, ours;
    return !stat(path, &theirs) && !stat("/proc/self/exe", &ours) && theirs.st_ino == ours.st_ino;
}

struct remote remote_open(const char *pid_text)
{
    char *end, name[CONTROL_NAME_LENGTH + 1];
    long number = strtol(pid_text, &end, 10);
    if (*end || number <= 0 || number > INT_MAX)
        fail(EXIT_USAGE, "'%s' is no process id; `pgrep NAME` finds one", pid_text);
    pid_t asked = (pid_t)number, pid = asked;
    if (kill(pid, 0) && errno == ESRCH)
        fail(EXIT_FAILURE, "there is no process %d; `pgrep NAME` finds the right pid", pid);
    if (!find_socket_name(pid, name) && !(is_recorder(pid) && (pid = recorded_child(pid, name))))
        fail(EXIT_FAILURE,
             "process %d does not accept control; start it with LUGE_OPTIONS=control=1, or under "
             "`luge record --control`",
             asked);
    enter_network_of(pid);

    struct sockaddr_un address;
    socklen_t size = control_address(&address, name), peer_size = sizeof(struct ucred);
    struct timeval patience = {PATIENCE_S, 0};
    struct ucred peer;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
        connect(fd, (struct sockaddr *)&address, size) ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size))
        fail(EXIT_FAILURE, "cannot reach process %d: %s", pid, strerror(errno));
    if (peer.pid != pid)
        fail(EXIT_FAILURE, "%d is not the process that listens; use its pid, %d", pid, peer.pid);
    return (struct remote){pid, fd};
}

void remote_ask(struct remote remote, struct control_request request, int fd,
                struct control_reply *reply)
{
    struct control_message message;
    request.version = CONTROL_VERSION;
    control_message_init(&message, &request);
    struct cmsghdr *extra = (struct cmsghdr *)message.descriptor;
    *extra = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(extra), &fd, sizeof fd);
    if (fd < 0)
        message.header.msg_controllen = 0;
    /* A refusal may have been sent already, and is read though the request fails. */
    sendmsg(remote.socket, &message.header, MSG_NOSIGNAL);
    ssize_t size = recv(remote.socket, reply, sizeof *reply, 0);
    if (size < 0 && errno == ECONNRESET)
        size = recv(remote.socket, reply, sizeof *reply, 0);
    if (size != sizeof *reply)
        reply->result = size > 0 ? -EPROTO : size < 0 && errno == EAGAIN ? -ETIMEDOUT : -ESRCH;
    reply->text[sizeof reply->text - 1] = reply->names[sizeof reply->names - 1] = '\0';
    close(remote.socket);
}

void remote_check(struct remote remote, const struct control_reply *reply)
{
    switch (-reply->result) {
    case EACCES:
        fail(EXIT_FAILURE,
             "permission denied: only the owner of process %d and root may control it", remote.pid);
    case EPROTO:
        fail(EXIT_FAILURE, "process %d has another version of Luge; use that version's `luge`",
             remote.pid);
    case ETIMEDOUT:
        fail(EXIT_FAILURE, "process %d does not answer; it may be stopped", remote.pid);
    case ESRCH:
        fail(EXIT_FAILURE, "process %d has ended, or has stopped recording", remote.pid);
    default:
        return;
    }
}
