#include "fdr/protocol/handover.h"

#include "fdr/base/hash.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

const char *handover_kind(void)
{
    return "2-" LUGE_CPU;
}

uint64_t handover_name_for_options(const char *text, uint32_t number)
{
    return hash_bytes(0, text, strlen(text)) + number;
}

socklen_t handover_abstract_address(struct sockaddr_un *address, uint64_t name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "luge-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

struct envelope {
    struct msghdr header;
    struct iovec part;
    _Alignas(struct cmsghdr) char files[CMSG_SPACE(sizeof(struct handover_files))];
};

static struct cmsghdr *address(struct envelope *envelope, const struct handover *message)
{
    *envelope = (struct envelope){.header = {.msg_iov = &envelope->part,
                                             .msg_iovlen = 1,
                                             .msg_control = envelope->files,
                                             .msg_controllen = sizeof envelope->files},
                                  .part = {(void *)message, sizeof *message}};
    return (struct cmsghdr *)envelope->files;
}

int handover_send(int socket, const struct handover *message, struct handover_files files)
{
    struct envelope envelope;
    struct cmsghdr *extra = address(&envelope, message);
    size_t size = files.board < 0 ? offsetof(struct handover_files, board) : sizeof files;
    *extra = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(extra), &files, size);
    envelope.header.msg_controllen = message->error ? 0 : CMSG_SPACE(size);
    return sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

int handover_receive(int socket, int patience_ms, struct handover *message,
                     struct handover_files *files)
{
    struct envelope envelope;
    struct cmsghdr *extra = address(&envelope, message);
    *files = (struct handover_files){-1, -1, -1};
    if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, patience_ms) <= 0)
        return -EPIPE;
    ssize_t size = recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (size > 0 && envelope.header.msg_controllen && extra->cmsg_type == SCM_RIGHTS)
        memcpy(files, CMSG_DATA(extra), MIN(extra->cmsg_len - CMSG_LEN(0), sizeof *files));
    message->path[sizeof message->path - 1] = '\0';
    int error = size != sizeof *message ? -EPIPE
                : message->error        ? message->error
                : files->presence < 0   ? -EMFILE
                                        : 0;
    if (error && files->pool >= 0)
        close(files->pool);
    if (error && files->presence >= 0)
        close(files->presence);
    if (error && files->board >= 0)
        close(files->board);
    return error;
}
