/* Starts recording, for luge.h, the environment and the XRay interface alike. Context: the control
 * lock. An int is 0 or -errno, and a failure has been reported. */
#ifndef RUNTIME_SESSION_START_H
#define RUNTIME_SESSION_START_H

#include "runtime/session/session.h"

/* With no recorder, and leaving the sleds as they are. Takes over `options`. */
int start_for_xray(const struct session_plan *plan, struct options *options);

/* Under `luge record` it does nothing. */
int start_from_text(const char *options_text, enum session_origin origin);

/* `address` is the value of POOL_VARIABLE. */
int start_under_command(const char *address);

/* With the pool that `luge attach` hands over, and paused. It reports no failure. */
int start_under_attach(void);

/* Arranges for forks and ends to be followed. Context: any, when tracing is first asked for. */
void start_following(void);

#endif
