/* The agent is a process beside the recorder that attaches, waits, and leaves again. It takes no
 * signal and outlives the recorder, so that it leaves in order even if `luge` is killed. */
#ifndef TOOLS_ATTACH_AGENT_H
#define TOOLS_ATTACH_AGENT_H

#include "tools/recorder/recorder.h"

struct agent {
    pid_t pid;
    int socket; /* Readable once the attaching is over. */
};

/* Context: after recorder_open(), and before any thread. */
struct agent agent_start(struct recorder *recorder, pid_t pid, bool takes_workers);

/* Waits until the attaching is over. Returns how many processes record; if none, it has said why.
 */
uint32_t agent_wait(const struct agent *agent);

/* Returns once it has left every process. False if that has failed for some, of which it has told.
 */
bool agent_finish(const struct agent *agent);

#endif
