#include "runtime/session/control.h"

#include "fdr/base/clock.h"
#include "runtime/os/notice.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

/* Clients that stall are dropped, the oldest first, as others come. */
enum { CLIENTS = 16, BACKLOG = 64, LOOK_UP_MS = 1000, RETRY_US = 100000 };

static char name[CONTROL_NAME_LENGTH + 1];

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int control_listen(void)
{
    uint64_t bits = ticks_now();
    (void)!getrandom(&bits, sizeof bits, GRND_INSECURE);
    snprintf(name, sizeof name, CONTROL_NAME_PREFIX "%010" PRIx64, bits >> 24);
    struct sockaddr_un address;
    socklen_t size = control_address(&address, name);
    int listener = new_socket();
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
        listen(listener, BACKLOG)) {
        warning("`control` is off: cannot listen on a Unix socket: %s", strerrordesc_np(errno));
        close(listener);
        return -1;
    }
    prctl(PR_SET_NAME, name);
    return listener;
}

void control_wake(void)
{
    struct sockaddr_un address;
    socklen_t size = control_address(&address, name);
    int fd = new_socket();
    if (fd < 0)
        return;
    (void)!connect(fd, (struct sockaddr *)&address, size);
    close(fd);
}

static void send_reply(int client, const struct control_reply *reply)
{
    send(client, reply, sizeof *reply, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int accept_owner(int listener)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0) {
        if (errno != EAGAIN)
            usleep(RETRY_US);
        return -1;
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
        (peer.uid == 0 || peer.uid == geteuid()))
        return client;
    send_reply(client, &(struct control_reply){.result = -EACCES});
    close(client);
    return -1;
}

static void serve_client(int client)
{
    struct control_request request;
    struct control_message message;
    control_message_init(&message, &request);
    ssize_t size = recvmsg(client, &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
    const struct cmsghdr *extra = size >= 0 ? CMSG_FIRSTHDR(&message.header) : NULL;
    int fd = -1;
    if (extra && extra->cmsg_type == SCM_RIGHTS && extra->cmsg_len >= CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(extra), sizeof fd);
    struct control_reply reply = {.result = -EPROTO};
    if (size == sizeof request && request.version == CONTROL_VERSION)
        control_answer(&request, fd, &reply);
    close(fd);
    send_reply(client, &reply);
}

void control_serve(int listener, const _Atomic bool *stopping)
{
    struct pollfd sockets[CLIENTS + 1];
    for (size_t i = 0; i <= CLIENTS; i++)
        sockets[i] = (struct pollfd){i == CLIENTS ? listener : -1, POLLIN, 0};
    for (size_t next = 0; !*stopping;) {
        int ready = poll(sockets, CLIENTS + 1, LOOK_UP_MS);
        if (ready < 0)
            usleep(RETRY_US);
        if (!ready)
            control_tidy();
        for (struct pollfd *client = sockets; client < sockets + CLIENTS && !*stopping; client++) {
            if (!client->revents || client->fd < 0)
                continue;
            serve_client(client->fd);
            close(client->fd);
            client->fd = -1;
        }
        int client = sockets[CLIENTS].revents ? accept_owner(listener) : -1;
        if (client >= 0) {
            close(sockets[next].fd);
            sockets[next].fd = client;
            next = (next + 1) % CLIENTS;
        }
    }
    for (size_t i = 0; i <= CLIENTS; i++)
        close(sockets[i].fd);
}
