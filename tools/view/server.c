#include "tools/view/server.h"

#include "tools/base/message.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REQUEST_SIZE = 64 << 10, REQUEST_SECONDS = 10 };

void server_listen(struct server *server, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        fail(EXIT_FAILURE, "cannot listen on 127.0.0.1:%u: %s; give another --port", port,
             strerror(errno));

    uint64_t random[2];
    if (getentropy(random, sizeof random))
        fail(EXIT_FAILURE, "cannot get random bytes: %s", strerror(errno));
    server->listener = listener;
    server->port = ntohs(address.sin_port);
    snprintf(server->secret, sizeof server->secret, "%016" PRIx64 "%016" PRIx64, random[0],
             random[1]);
    snprintf(server->url, sizeof server->url, "http://127.0.0.1:%u/%s/", server->port,
             server->secret);
}

/* The secret keeps web pages out, but any user can read it off the browser's command line. So the
 * kernel is asked who owns the connection's other end. */
static bool is_own(const struct server *server, const struct sockaddr_in *peer)
{
    char ends[32], line[256];
    snprintf(ends, sizeof ends, " %08X:%04X %08X:%04X ", peer->sin_addr.s_addr,
             ntohs(peer->sin_port), htonl(INADDR_LOOPBACK), server->port);
    FILE *sockets = fopen("/proc/net/tcp", "re");
    if (!sockets)
        fail(EXIT_FAILURE, "cannot tell who connects: /proc/net/tcp: %s", strerror(errno));
    bool own = false;
    while (!own && fgets(line, sizeof line, sockets)) {
        const char *found = strstr(line, ends);
        unsigned uid;
        /* Only an established socket, state 01, is sure to show its owner. */
        own = found && sscanf(found + strlen(ends), "01 %*s %*s %*s %u", &uid) == 1 &&
              (uid == geteuid() || uid == 0);
    }
    fclose(sockets);
    return own;
}

/* NULL if the request asks for nothing that is served. */
static const struct resource *read_request(FILE *client, const struct server *server,
                                           const struct resource *resources)
{
    static char first[REQUEST_SIZE], header[REQUEST_SIZE];
    if (!fgets(first, sizeof first, client))
        return NULL;
    /* Unread bytes would make the kernel reset the connection, and cut the answer short. */
    while (fgets(header, sizeof header, client) && strcmp(header, "\r\n") != 0)
        continue;
    for (; resources->name; resources++) {
        int size = snprintf(header, sizeof header, "GET /%s/%s ", server->secret, resources->name);
        if (!strncmp(first, header, (size_t)size))
            return resources;
    }
    return NULL;
}

static _Noreturn void answer(int connection, const struct sockaddr_in *peer,
                             const struct server *server, const struct resource *resources)
{
    FILE *in = fdopen(connection, "r"), *out = fdopen(connection, "w");
    if (!in || !out)
        _exit(1);
    alarm(REQUEST_SECONDS);
    const struct resource *found = read_request(in, server, resources);
    alarm(0);

    struct resource refusal = {
        .type = "text/plain",
        .content = bytes_of("Open the address that luge view printed, as the same user.\n")};
    const struct resource *sent = found && is_own(server, peer) ? found : &refusal;
    fprintf(out,
            "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n"
            "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n"
            "Cross-Origin-Resource-Policy: same-origin\r\nX-Frame-Options: DENY\r\n\r\n",
            sent == found ? "200 OK" : "403 Forbidden", sent->type, sent->content.size);
    fwrite(sent->content.start, 1, sent->content.size, out);
    fflush(out);
    _exit(0);
}

void server_run(const struct server *server, const struct resource *resources)
{
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        struct sockaddr_in peer = {0};
        int connection =
            accept(server->listener, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
        if (connection < 0 && errno != ECONNABORTED)
            fail(EXIT_FAILURE, "cannot accept a connection: %s", strerror(errno));
        if (connection < 0)
            continue;
        /* A process for each, since browsers open connections and leave them idle. */
        if (!fork()) {
            close(server->listener);
            answer(connection, &peer, server, resources);
        }
        close(connection);
    }
}
