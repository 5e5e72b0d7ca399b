/* Carries tracing through fork(). */
#ifndef RUNTIME_SESSION_FORK_H
#define RUNTIME_SESSION_FORK_H

/* Context: once, when tracing is first asked for. */
void fork_watch(void);

#endif
