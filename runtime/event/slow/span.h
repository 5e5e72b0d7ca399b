/* Spans with handles. Each lies on a track that holds nothing else meanwhile, so any thread may end
 * it, and every reader takes it for a scope. */
#ifndef RUNTIME_EVENT_SLOW_SPAN_H
#define RUNTIME_EVENT_SLOW_SPAN_H

#include "runtime/event/payload.h"

/* Context for these: any; async-signal-safe. */

/* Returns a handle, or 0 without memory. */
uint64_t span_begin(uint32_t id, const struct payload *detail);

/* Ignores anything but the handle of an open span. */
void span_end(uint64_t handle);

/* In a forked child, whose tracks have been freed. */
void spans_forget_all(void);

#endif
