/* A sanitizer in the program sees Luge's calls of libc, but not its stores and atomics. What it
 * reported of them would be false, and would change the program's exit status. */
#ifndef RUNTIME_OS_SANITIZERS_H
#define RUNTIME_OS_SANITIZERS_H

#include <time.h>

/* Around this thread's work for Luge. Async-signal-safe. */
void sanitizers_look_away(void);
void sanitizers_look_again(void);

/* On the wall clock, for pthread's "timed" calls: ThreadSanitizer misses the "clock" ones. */
struct timespec sanitizer_safe_deadline(time_t seconds);

#endif
