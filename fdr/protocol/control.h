/* How `luge on`, `off`, `snapshot` and `status` talk to a process: one request, with one
 * descriptor, and one reply, over an abstract SOCK_SEQPACKET socket.
 *
 * The socket's name is random, so nobody can take it first, and is also the name of the thread that
 * listens on it, so /proc/PID/task leads to it. */
#ifndef FDR_PROTOCOL_CONTROL_H
#define FDR_PROTOCOL_CONTROL_H

#include "fdr/pool/log/pieces.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CONTROL_NAME_PREFIX "luge-"
enum { CONTROL_NAME_LENGTH = 15, CONTROL_VERSION = 0x4c554701, CONTROL_TEXT_SIZE = 2048 };

enum control_verb {
    CONTROL_ON,       /* The descriptor, if any, is a memfd of zero-terminated globs. */
    CONTROL_OFF,      /* Likewise. */
    CONTROL_SNAPSHOT, /* The descriptor is an empty file, which the asker has made. */
    CONTROL_STATUS,
};

struct control_request {
    uint32_t version;
    uint32_t verb;
    uint64_t last_ns; /* 0: all that is kept. */
};

struct control_status {
    uint64_t functions, on, throttled;
    uint64_t calls, calls_per_second;
    uint64_t ring_bytes; /* 0: everything is kept. */
    uint64_t covered_ns;
    uint64_t lost_calls, lost_events, overwritten_calls;
    uint64_t slow_calls;
};

struct control_reply {
    int64_t result;           /* -errno, or how many functions changed. */
    struct log_totals totals; /* Of a snapshot. */
    struct control_status status;
    char text[CONTROL_TEXT_SIZE];  /* A glob that matches nothing, or the options in force. */
    char names[CONTROL_TEXT_SIZE]; /* Zero-terminated names of all that is on, if they fit. */
};

static inline socklen_t control_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, CONTROL_NAME_LENGTH);
    return offsetof(struct sockaddr_un, sun_path) + 1 + CONTROL_NAME_LENGTH;
}

/* A message with room for one descriptor. */
struct control_message {
    struct msghdr header;
    struct iovec part;
    _Alignas(struct cmsghdr) char descriptor[CMSG_SPACE(sizeof(int))];
};

static inline void control_message_init(struct control_message *message,
                                        struct control_request *request)
{
    *message = (struct control_message){
        .header = {.msg_iov = &message->part,
                   .msg_iovlen = 1,
                   .msg_control = message->descriptor,
                   .msg_controllen = CMSG_LEN(sizeof(int))},
        .part = {request, sizeof *request},
    };
}

#endif
