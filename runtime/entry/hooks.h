/* Learns of jumps that no sled sees: a caught exception, longjmp(), swapcontext() and forks. The
 * calls are redirected only while tracing is asked for. */
#ifndef RUNTIME_ENTRY_HOOKS_H
#define RUNTIME_ENTRY_HOOKS_H

/* Does all that takes the loader's lock: loads libelf and finds the real functions. `loaded` is an
 * address in a library that is being loaded, or NULL, or this. Context: without the control lock.
 */
#define HOOKS_AT_START ((void *)1)
void hooks_resolve(void *loaded);

#endif
