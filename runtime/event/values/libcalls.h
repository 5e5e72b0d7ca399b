/* What the functions of `libcalls` do beyond recording values. A libcall is a leaf: what it calls
 * or jumps to within the C library is a part of it. Context: a hook. */
#ifndef RUNTIME_EVENT_VALUES_LIBCALLS_H
#define RUNTIME_EVENT_VALUES_LIBCALLS_H

#include "fdr/protocol/recipes.h"

#pragma GCC visibility push(hidden)

/* Comes before the entry. Returns whether that is to be recorded. */
bool libcall_enter(uint32_t id, enum role role, uintptr_t frame, const uintptr_t *saved);

/* Comes before the exit. Returns the id of the call that ends, which may have jumped to this one.
 * `saved` is NULL if it goes on in untraced code. */
uint32_t libcall_exit(uint32_t id, uintptr_t frame, const uintptr_t *saved);

/* What a tail call means, if either of its ends is a libcall. */
enum libcall_jump { JUMP_AS_USUAL, JUMP_WITHIN_LIBCALL, JUMP_TO_UNRECORDED };
enum libcall_jump libcall_jump(uint32_t id, uint32_t target, const uintptr_t *saved);

#pragma GCC visibility pop

#endif
