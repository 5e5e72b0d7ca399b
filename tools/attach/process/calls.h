/* Calls functions in the target. A process with one thread lends us that, at a safe point. In any
 * other we start a thread, so that none of the program's waits for our work or for a lock we need.
 *
 * Below each call lies a signal frame with the thread's own state. If this process dies, the call
 * runs to its end, and the thread returns through that frame to where it was. */
#ifndef TOOLS_ATTACH_CALLS_H
#define TOOLS_ATTACH_CALLS_H

#include "tools/attach/process/threads.h"

enum { CALL_DATA_SIZE = 2048 };

/* Finds the thread. It is given back by calls_end(), or when this process exits. */
void calls_begin(void);
void calls_end(void);

/* Its `saved` registers are the program's, if it is one of the program's. */
const struct thread *calls_thread(void);
bool calls_have_own_thread(void);

/* Puts up to CALL_DATA_SIZE bytes in the target, in place of the last, and returns where. */
uint64_t calls_data(const void *bytes, size_t size);

/* Sees the arguments of each getppid that the function makes, before the kernel does. */
typedef void call_watcher(const uint64_t *arguments);

uint64_t call_and_watch(uint64_t function, const uint64_t arguments[CALL_ARGUMENTS],
                        call_watcher *watcher);

#define CALL(name, ...) \
    call_and_watch(target.symbols.name##_at, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__}, NULL)

#endif
