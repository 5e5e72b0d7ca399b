/* The ways in which this process's part in a recording ends. Context: the control lock, unless said
 * otherwise. An int is 0 or -errno, and a failure has been reported. */
#ifndef RUNTIME_SESSION_END_H
#define RUNTIME_SESSION_END_H

#include "runtime/session/session.h"

/* Stops the events, and keeps the session. But for XRay's, every function goes off. */
void end_stop(void);

/* Has the stopped session's log written, if it has a file, and forgets it. */
int end_save(void);

/* Stops and forgets the session, and removes its files. */
void end_cancel(void);

/* The last process to exit waits for the log. */
void end_at_exit(void);

/* Goes back to the idle cost if the recorder has ended or died. */
void end_if_over(void);

/* The same while the recorder goes on, as when `luge attach` is done. */
void end_now(void);

/* The same from an event, which must not wait. Context: own work, without the control lock. */
void end_leave(void);

#endif
