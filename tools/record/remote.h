/* The asking end of fdr/protocol/control.h. */
#ifndef TOOLS_RECORD_REMOTE_H
#define TOOLS_RECORD_REMOTE_H

#include "fdr/protocol/control.h"

struct remote {
    pid_t pid;
    int socket;
};

/* Ends the process with a message if `pid_text` leads to no process that takes control. */
struct remote remote_open(const char *pid_text);

/* Sends the request, with `fd` unless that is -1, and closes the socket. A failure to get an answer
 * becomes the result. */
void remote_ask(struct remote remote, struct control_request request, int fd,
                struct control_reply *reply);

/* Ends the process with a message if the result is an error that any request can have. */
void remote_check(struct remote remote, const struct control_reply *reply);

#endif
