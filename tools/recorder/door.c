#include "tools/recorder/door.h"

#include "fdr/base/process.h"
#include "tools/recorder/processes.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Clients that send nothing are dropped, the oldest first, as others come. */
enum { LISTENERS = 2, CLIENTS = 256, ANCESTORS_MAX = 256, RETRY_US = 10000 };

static int listeners[LISTENERS] = {-1, -1};
static uint64_t key;
static struct sockaddr_un file_address;

static int listen_at(const struct sockaddr_un *address, socklen_t size)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    if (!bind(fd, (const struct sockaddr *)address, size) && !listen(fd, SOMAXCONN))
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

static int listen_at_name(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = handover_abstract_address(&address, name);
    return listen_at(&address, size);
}

int door_open_with_key(char address[DOOR_ADDRESS_SIZE])
{
    uint64_t name = process_random();
    key = process_random() | 1;
    file_address.sun_family = AF_UNIX;
    snprintf(file_address.sun_path, sizeof file_address.sun_path, P_tmpdir "/.luge-%" PRIx64, name);
    listeners[0] = listen_at_name(name);
    /* Any user may ask, since the command may change its user. The key decides. */
    mode_t mask = umask(0);
    if ((listeners[1] = listen_at(&file_address, sizeof file_address)) < 0)
        *file_address.sun_path = '\0';
    umask(mask);
    snprintf(address, DOOR_ADDRESS_SIZE, "%" PRIx64 ":%" PRIx64 ":%.64s", name, key,
             file_address.sun_path);
    return listeners[0] < 0 && listeners[1] < 0 ? listeners[0] : 0;
}

void door_open_for_descendants(uint64_t name)
{
    for (uint32_t number = 0; listeners[0] < 0 && number < HANDOVER_NAMES; number++)
        listeners[0] = listen_at_name(name + number);
}

void door_remove(void)
{
    if (*file_address.sun_path)
        unlink(file_address.sun_path);
}

static bool is_member(const struct recorder *recorder, pid_t pid)
{
    FOR_EACH_MEMBER(member, &recorder->pool) {
        union member_identity identity = member_identity(member);
        if (identity.space == SPACE_HOME && identity.pid == pid)
            return true;
    }
    struct mapped_pool found;
    return process_look(pid, 0, &found) == PROCESS_HAS_POOL && found.inode == recorder->store.inode;
}

static bool descends_from_a_member(const struct recorder *recorder, int client)
{
    struct ucred peer;
    if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return false;
    struct process_status status = {.parent = peer.pid};
    for (int i = 0; i < ANCESTORS_MAX && status.parent > 0; i++) {
        if (is_member(recorder, status.parent))
            return true;
        if (!process_status(status.parent, &status))
            break;
    }
    return false;
}

int door_hand_over(const struct recorder *recorder, int socket, int error, int presence)
{
    struct handover message = {error, recorder->store.ring_error, ""};
    memcpy(message.path, recorder->store.path, sizeof message.path);
    struct handover_files files = {recorder->store.pool_fd, presence, recorder->board.reading_fd};
    return handover_send(socket, &message, files);
}

static void admit(struct recorder *recorder, int client)
{
    struct join_request request;
    if (recv(client, &request, sizeof request, MSG_DONTWAIT) != sizeof request ||
        strncmp(request.kind, handover_kind(), sizeof request.kind) != 0 ||
        !(key ? request.key == key : descends_from_a_member(recorder, client)))
        return;
    pthread_mutex_lock(&recorder->lock);
    int presence = recorder->is_closed ? -EPIPE : store_new_presence(&recorder->store);
    if (presence >= 0 && recorder->is_saved)
        store_link(&recorder->store, &recorder->pool);
    recorder->is_saved &= presence < 0;
    pthread_mutex_unlock(&recorder->lock);
    door_hand_over(recorder, client, presence < 0 ? presence : 0, presence);
    if (presence >= 0)
        close(presence);
}

static void drop(struct pollfd *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
}

static void *serve(void *recorder)
{
    struct pollfd sockets[LISTENERS + CLIENTS], *clients = sockets + LISTENERS;
    for (size_t i = 0; i < LISTENERS + CLIENTS; i++)
        sockets[i] = (struct pollfd){i < LISTENERS ? listeners[i] : -1, POLLIN, 0};
    /* poll() refuses more places than the limit on open files, so only those in use are given. */
    for (size_t used = 0, oldest = 0;;) {
        if (poll(sockets, LISTENERS + used, -1) < 0)
            usleep(RETRY_US);
        for (struct pollfd *client = clients; client < clients + used; client++) {
            if (client->revents && client->fd >= 0)
                admit(recorder, client->fd);
            if (client->revents)
                drop(client);
        }
        for (size_t i = 0; i < LISTENERS; i++) {
            int fd = sockets[i].revents ? accept4(sockets[i].fd, NULL, NULL, SOCK_CLOEXEC) : -1;
            if (fd < 0 && sockets[i].revents && errno != EAGAIN && used) {
                drop(&clients[oldest++ % used]);
                usleep(RETRY_US);
            }
            size_t place = 0;
            while (fd >= 0 && place < used && clients[place].fd >= 0)
                place++;
            if (fd < 0)
                continue;
            if (place == CLIENTS)
                drop(&clients[place = oldest++ % CLIENTS]);
            used += place == used;
            clients[place] = (struct pollfd){fd, POLLIN, 0};
        }
    }
    return NULL;
}

void door_start(struct recorder *recorder)
{
    if (listeners[0] >= 0 || listeners[1] >= 0)
        pthread_detach(recorder_thread(serve, recorder));
}
