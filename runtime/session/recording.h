/* Starts and stops recording, for luge.h, the environment and the XRay interface alike. An int is 0
 * or -errno, and a failure has been reported. */
#ifndef RUNTIME_SESSION_RECORDING_H
#define RUNTIME_SESSION_RECORDING_H

#include "runtime/session/session.h"

/* Context for these: the control lock. */

/* Takes over `options`. An XRay session leaves the sleds as they are. */
int recording_start(const struct session_plan *plan, struct options *options);
int recording_start_from_text(const char *options_text, enum session_origin origin);
int recording_attach(const char *address);

/* Ends the recording and keeps its session. The service must have been stopped. */
void recording_halt(void);
/* Writes the halted session's log, if it has a file, and forgets it. */
int recording_save(void);

#endif
