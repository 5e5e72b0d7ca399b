/* Luge's own work on a thread of the program. */
#ifndef RUNTIME_EVENT_OWN_WORK_H
#define RUNTIME_EVENT_OWN_WORK_H

/* The demangler needs most of this for the longest names. */
enum { OWN_STACK_SIZE = 2 << 20 };

/* Runs `work` with no signal, no cancellation and no recording of the functions that it calls, and
 * on a stack of ours, as the thread's may be small. Returns its result, with errno as it was. May
 * be nested. Async-signal-safe. */
__attribute__((visibility("hidden"))) int own_work(int (*work)(void *), void *argument);

#endif
