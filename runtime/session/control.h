/* The process's end of fdr/protocol/control.h. */
#ifndef RUNTIME_SESSION_CONTROL_H
#define RUNTIME_SESSION_CONTROL_H

#include "fdr/protocol/control.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Context for these: the answering thread. */

/* Returns the socket, or -1 after a warning. */
int control_listen(void);
void control_serve(int listener, const _Atomic bool *stopping);
/* `fd` is the request's descriptor, or -1. */
void control_answer(const struct control_request *request, int fd, struct control_reply *reply);

/* Switches off the exits that `luge off` had to leave on for open calls. */
void control_tidy(void);

/* Makes control_serve() look at `stopping`. Context: any other thread. */
void control_wake(void);

#endif
