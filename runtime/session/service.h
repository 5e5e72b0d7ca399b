/* Luge's one thread in the program, which exists only for `control` and `budget`. It takes no
 * signal and holds no descriptor. */
#ifndef RUNTIME_SESSION_SERVICE_H
#define RUNTIME_SESSION_SERVICE_H

/* Context: once, without the control lock, since it asks the loader. */
void service_prepare(void);

/* Follows the orders so far, and starts the thread if it is needed. Context: the control lock. */
void service_start(void);

/* Gives a forked child the thread that its parent had. Context: just after fork(), in either. */
void service_follow_fork(void);

/* Waits for the thread to end, once its session has. Context: without the control lock. */
void service_wait_for_end(void);

/* See struct session_calls. */
void service_main_thread_ends(void);

#endif
