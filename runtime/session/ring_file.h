/* Finds a session's file, and puts its pool there. Context: own work. Errors are -errno. */
#ifndef RUNTIME_SESSION_RING_FILE_H
#define RUNTIME_SESSION_RING_FILE_H

#include "runtime/session/session.h"

/* Sets `output` and `path`. */
int ring_file_locate(struct session *session, const char *output);

/* Sets `pool`, `kind` and `path`. A forked child's file is STEM.PID.xray, and so is that of a
 * process that finds its output in use. */
int ring_file_create(struct session *session);

/* Whether `path` is still this session's ring. */
bool ring_file_is_in_place(const struct session *session);

#endif
