/* Small facts about processes. Async-signal-safe. */
#ifndef FDR_BASE_PROCESS_H
#define FDR_BASE_PROCESS_H

#include <stdint.h>
#include <sys/types.h>

/* Tells pid namespaces apart; 0 if it is unknown. `pid` 0 is this process. */
uint64_t process_pid_space(pid_t pid);

/* For names that must differ from other processes'. */
uint64_t process_random(void);

#endif
