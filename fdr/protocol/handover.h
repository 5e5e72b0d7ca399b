/* How a process gets its pool from a recorder: over a Unix socket, which it closes at once. Errors
 * are -errno. */
#ifndef FDR_PROTOCOL_HANDOVER_H
#define FDR_PROTOCOL_HANDOVER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* `luge record` tells its command where to ask: "NAME:KEY:PATH". The socket has both an abstract
 * name and a path, since a process may have left either the network or the folders behind. */
#define POOL_VARIABLE "LUGE_POOL"

/* The hidden command by which a program starts its own recorder: `luge --recorder KIND FD PID WAY`.
 * The program then writes the options to that socket, and a zero byte. */
#define RECORDER_FLAG "--recorder"
#define RECORDER_NAME "luge-recorder"
#define RECORDER_WAY_CALL "call"

/* What both sides must agree on: this version of the protocol, and the CPU. */
const char *handover_kind(void);

/* Recorders for the same LUGE_OPTIONS take the first free one of these names, so that a program
 * that a recorded one starts can find them. */
enum { HANDOVER_NAMES = 64 };
uint64_t handover_name_for_options(const char *text, uint32_t number);

socklen_t handover_abstract_address(struct sockaddr_un *address, uint64_t name);

struct handover {
    int32_t error;
    int32_t ring_error; /* As in struct store. */
    char path[PATH_MAX];
};

/* With no error, the pool and a presence in it go along; and the board, unless it is -1. */
struct handover_files {
    int pool, presence, board;
};

int handover_send(int socket, const struct handover *message, struct handover_files files);
/* -EPIPE if the other side has gone or does not answer in time. */
int handover_receive(int socket, int patience_ms, struct handover *message,
                     struct handover_files *files);

/* What a process sends after it has connected. */
struct join_request {
    char kind[32];
    uint64_t key;
};

#endif
