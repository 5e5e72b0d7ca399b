/* Gets a session its pool from a recorder. Context: the control lock. Errors are -errno, and
 * NO_RECORDER if none can be found or started. */
#ifndef RUNTIME_SESSION_RECORDER_H
#define RUNTIME_SESSION_RECORDER_H

#include "runtime/session/session.h"

#include <errno.h>

enum { NO_RECORDER = -EPIPE };

/* Starts one beside this process. `variable` is the text of LUGE_OPTIONS, if that asked for it. */
int recorder_start(struct session *session, const struct options *options, const char *variable);

/* Joins the recording that `luge record` has put in POOL_VARIABLE. */
int recorder_join_command(struct session *session, const char *address);

/* Joins that of the `luge attach` that is watching this thread. */
int recorder_join_attach(struct session *session);

/* Joins the recording of a process that this one descends from, if it had the same LUGE_OPTIONS. */
int recorder_join_ancestor(struct session *session, const char *variable);

#endif
