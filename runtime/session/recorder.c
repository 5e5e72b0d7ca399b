#include "runtime/session/recorder.h"

#include "fdr/base/bytes.h"
#include "fdr/pool/members.h"
#include "fdr/protocol/attach.h"
#include "fdr/protocol/handover.h"
#include "runtime/os/loader.h"
#include "runtime/os/spawn.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

/* A start may have to wait for the last recorder's log, and for the disk to reserve a large ring.
 */
enum { START_PATIENCE_MS = 60000, JOIN_PATIENCE_MS = 3000 };

static int take_pool(struct session *session, int socket, int patience_ms, bool is_starter)
{
    struct handover message = {0};
    struct handover_files files;
    struct store *store = &session->store;
    struct pool *pool = &session->sink.pool;
    int error = handover_receive(socket, patience_ms, &message, &files);
    close(socket);
    memcpy(store->path, message.path, PATH_MAX);
    if (error)
        return error;
    store->ring_error = message.ring_error;
    store->presence_fd = files.presence;
    board_open(&session->sink.board, files.board);
    if ((error = store_adopt(store, files.pool)) || (error = pool_open(pool, files.pool)) ||
        (error = session_settle_in(session)))
        return error;
    uint32_t space = is_starter ? SPACE_HOME : members_space_of(pool, 0);
    /* What this pid left behind before its exec. */
    if (!is_starter && space == SPACE_HOME)
        members_remove_pid(pool, getpid());
    return session_join(session, space) ? 0 : -EUSERS;
}

/* The recorder runs none of what is preloaded into the program. Free the result. */
static char **recorders_environment(void)
{
    static const char *const left_out[] = {
        "LD_PRELOAD=", "LD_AUDIT=", "LUGE_OPTIONS=", POOL_VARIABLE "="};
    size_t count = 0, kept = 0;
    while (environ && environ[count] && !getauxval(AT_SECURE))
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        bool keeps = true;
        for (size_t name = 0; name < sizeof left_out / sizeof *left_out; name++)
            keeps &= !starts_with(environ[i], left_out[name]);
        if (keeps)
            copy[kept++] = environ[i];
    }
    return copy;
}

static int spawn_recorder(const char *path, int socket, const char *variable)
{
    char fd[16], starter[16], way[32] = RECORDER_WAY_CALL, **environment = recorders_environment();
    snprintf(fd, sizeof fd, "%d", socket);
    snprintf(starter, sizeof starter, "%d", getpid());
    if (variable)
        snprintf(way, sizeof way, "%" PRIx64, handover_name_for_options(variable, 0));
    char *argv[] = {"luge", RECORDER_FLAG, (char *)handover_kind(), fd, starter, way, NULL};
    int error = environment ? spawn_unseen(path, argv, environment, socket) : -ENOMEM;
    free(environment);
    return error;
}

static bool send_all(int socket, const void *bytes, size_t size)
{
    for (ssize_t sent; size; size -= (size_t)sent, bytes = (const char *)bytes + sent)
        if ((sent = send(socket, bytes, size, MSG_NOSIGNAL)) <= 0)
            return false;
    return true;
}

static void limit_waiting(int socket, int patience_ms)
{
    struct timeval limit = {patience_ms / 1000, 0};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

struct start {
    struct session *session;
    const char *options, *variable;
};

static int start_from(const struct start *start, const char *folder, size_t length,
                      const char *rest)
{
    char path[PATH_MAX];
    if (snprintf(path, PATH_MAX, "%.*s/%sluge", (int)length, folder, rest) >= PATH_MAX ||
        access(path, X_OK))
        return NO_RECORDER;
    int sockets[2] = {-1, -1};
    bool started = !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) &&
                   !spawn_recorder(path, sockets[1], start->variable);
    if (sockets[1] >= 0) {
        /* While we hold its end, we would not notice that the recorder is gone. */
        started &= !close(sockets[1]);
        limit_waiting(sockets[0], START_PATIENCE_MS);
    }
    /* The zero at its end tells the recorder that it has the whole text. */
    started = started && send_all(sockets[0], start->options, strlen(start->options) + 1);
    if (started)
        return take_pool(start->session, sockets[0], START_PATIENCE_MS, true);
    if (sockets[0] >= 0)
        close(sockets[0]);
    return NO_RECORDER;
}

/* The `luge` that was installed or built with this library comes first. One of another version or
 * CPU does not answer, and the next is tried. */
static int start_any(const struct start *start)
{
    const char *library = loader_own_path(), *folders = secure_getenv("PATH");
    size_t length = library ? (size_t)(basename(library) - library) : 0;
    int error =
        length ? start_from(start, library, length, LUGE_BINDIR_FROM_LIBDIR "/") : NO_RECORDER;
    if (error == NO_RECORDER && length)
        error = start_from(start, library, length, "../tools/");
    for (; error == NO_RECORDER && folders && *folders;
         folders += length + (folders[length] != '\0')) {
        length = strcspn(folders, ":");
        if (*folders == '/')
            error = start_from(start, folders, length, "");
    }
    return error == NO_RECORDER ? start_from(start, LUGE_BINDIR, strlen(LUGE_BINDIR), "") : error;
}

int recorder_start(struct session *session, const struct options *options, const char *variable)
{
    char *text = options_text(options);
    int error = text ? start_any(&(struct start){session, text, variable}) : NO_RECORDER;
    free(text);
    return error;
}

/* Anyone can take a free name, so without a key the recorder must be this user's, or root's. */
static int ask_at(struct session *session, const struct sockaddr_un *address, socklen_t size,
                  uint64_t key)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct join_request request = {.key = key};
    strncpy(request.kind, handover_kind(), sizeof request.kind - 1);
    struct ucred peer;
    limit_waiting(fd, JOIN_PATIENCE_MS);
    if (!connect(fd, (const struct sockaddr *)address, size) &&
        !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
        (key || !peer.uid || peer.uid == geteuid()) && send_all(fd, &request, sizeof request))
        return take_pool(session, fd, JOIN_PATIENCE_MS, false);
    close(fd);
    return NO_RECORDER;
}

int recorder_join_command(struct session *session, const char *text)
{
    char *rest;
    struct sockaddr_un address;
    socklen_t size = handover_abstract_address(&address, strtoull(text, &rest, 16));
    uint64_t key = *rest == ':' ? strtoull(rest + 1, &rest, 16) : 0;
    if (!key || *rest != ':')
        return NO_RECORDER;
    int error = ask_at(session, &address, size, key);
    if (error != NO_RECORDER || !rest[1])
        return error;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", rest + 1);
    return ask_at(session, &address, sizeof address, key);
}

int recorder_join_attach(struct session *session)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return -errno;
    attach_ask(FAVOUR_POOL, NULL, (size_t)sockets[1]);
    close(sockets[1]);
    return take_pool(session, sockets[0], 0, false);
}

int recorder_join_ancestor(struct session *session, const char *variable)
{
    for (uint32_t number = 0; number < HANDOVER_NAMES; number++) {
        struct sockaddr_un address;
        socklen_t size =
            handover_abstract_address(&address, handover_name_for_options(variable, number));
        int error = ask_at(session, &address, size, 0);
        if (!error || session->store.pool_fd >= 0 || session->sink.pool.header)
            return error;
    }
    return NO_RECORDER;
}
