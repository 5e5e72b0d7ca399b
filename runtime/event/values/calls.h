/* The events of functions that have ID_VALUES, and of calls that are chained to them. */
#ifndef RUNTIME_EVENT_VALUES_CALLS_H
#define RUNTIME_EVENT_VALUES_CALLS_H

#include "patcher/sled_map.h"
#include "runtime/event/values/capture.h"

HIDDEN void enter_with_values(uint32_t id, uintptr_t frame, const uintptr_t *saved,
                              enum sled_kind kind);
HIDDEN void exit_with_values(uint32_t id, uintptr_t frame, const uintptr_t *saved);

/* Returns whether it has done all that the jump needs. It may change both of its ends. */
HIDDEN bool jump_with_values(uint32_t *id, uint32_t *target, uintptr_t frame,
                             const uintptr_t *saved);

/* Ends a chain call by call, as each one's results go just before its exit. Returns false, having
 * done nothing, unless a call that has jumped has values. */
HIDDEN bool end_chain_with_values(uint32_t id, uintptr_t frame, const uintptr_t *saved);

#endif
