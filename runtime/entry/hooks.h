/* Learns of jumps that no sled sees: a caught exception, longjmp(), swapcontext() and forks. The
 * calls are redirected only once tracing has been asked for. */
#ifndef RUNTIME_ENTRY_HOOKS_H
#define RUNTIME_ENTRY_HOOKS_H

#include "patcher/live.h"

/* Does all that takes the loader's lock: loads libelf and finds the real functions. `loaded` is an
 * address in a library that is being loaded, or NULL, or this. Context: without the control lock.
 */
#define HOOKS_AT_START ((void *)1)
void hooks_resolve(void *loaded);

/* Context: the control lock. */
void hooks_install(const struct live_code *module);

#endif
