/* Luge's own threads, which exist only where an option needs them: one answers `luge on` and its
 * kin, and one, the watcher, keeps the budget and saves slow calls. They take no signal, and have
 * their own descriptors, so the program cannot close or inherit them. */
#ifndef RUNTIME_SESSION_SERVICE_H
#define RUNTIME_SESSION_SERVICE_H

#include <stdbool.h>

/* Starts what session_options need. Context: the control lock. */
void service_start(void);

/* Gives a forked child the threads that its parent had. Context: just after fork(), in either. */
void service_follow_fork(void);

/* Lets the watcher finish saving, and ends the threads; under `luge record`, only `for_good`.
 * Context: without the control lock. */
void service_stop(bool for_good);

/* A process lives as long as any of its threads, and ours must not be the last. */
void service_main_thread_ended(void);

/* Context: any; async-signal-safe. */
void service_wake_watcher(void);
bool service_is_saving(void);

#endif
