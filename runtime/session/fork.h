/* Carries a recording through fork(). */
#ifndef RUNTIME_SESSION_FORK_H
#define RUNTIME_SESSION_FORK_H

#include "runtime/session/session.h"

/* Context: once, when tracing is first asked for. */
void fork_watch(void);

/* See struct session_calls. */
void fork_adopt(void);

#endif
