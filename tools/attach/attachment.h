/* Has a running process join the recording, and leave it again. Up to attachment_start(), a failure
 * ends the process. */
#ifndef TOOLS_ATTACH_ATTACHMENT_H
#define TOOLS_ATTACH_ATTACHMENT_H

#include "tools/base/flags.h"

#include <sys/types.h>

#define WORKERS_FLAG(target) \
    {"workers", NULL, flag_switch, target, "Also take the processes that it has forked so far"}

/* 0 unless they are one pid. */
pid_t attachment_pid_of(struct words operands);

/* Checks the process and completes the options. Goes before the recording is opened. */
void attachment_prepare(pid_t pid);

/* Starts the recorder too. Returns how many processes record. */
uint32_t attachment_start(pid_t pid, bool takes_workers);

/* Returns early at a signal such as Ctrl-C's, or once every process has ended. */
void attachment_wait(uint64_t duration_ns);

/* False if some process is not as it was, which it has said. */
bool attachment_end(void);

#endif
