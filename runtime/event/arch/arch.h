/* What a CPU port supplies to the runtime, and what its trampolines call. */
#ifndef RUNTIME_ARCH_H
#define RUNTIME_ARCH_H

#include "patcher/jump.h"
#include "patcher/live.h"

#include <setjmp.h>

/* For references within the library: they need no GOT, and assembly can make them. */
#pragma GCC visibility push(hidden)

extern void (*const arch_trampolines[TRAMPOLINE_COUNT])(void);

/* Finds which registers this CPU has. Comes before the first sled goes on. */
void arch_start(void);

/* Calls `function` so that no vector, floating-point or predicate register that may hold an
 * argument or a result changes. */
void arch_call_keeping_vectors(void (*function)(void *), void *argument);

/* Code with general registers only makes system calls within the first of these, and runs other
 * code within the second. Together they keep all vector state, using as little of the thread's
 * stack as the CPU allows. A `stack_top` of NULL stays on that stack. */
void arch_call_for_kernel(void (*function)(void *), void *argument);
void arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

/* For call_kernel(). */
long arch_system_call(long number, const long arguments[6]);

/* The low 64 bits of the first eight vector registers. In a hook they are still the function's. */
void arch_read_vectors(uint64_t vectors[8]);

/* The stack pointer that glibc keeps in the buffer, still scrambled. */
uintptr_t arch_jump_buffer_word(const jmp_buf buffer);

/* DWARF's number of the frame pointer, and the first bytes of the code that ends a signal. */
extern const uint32_t arch_frame_pointer_number, arch_signal_return_word;

/* That of the register in which a call leaves its return address; 0 if it goes on the stack. */
extern const uint32_t arch_link_number;

/* Stands in for vfork(), whose caller's frame must not change: it calls hook_vfork() and jumps to
 * the result. */
void arch_vfork(void);
void *hook_vfork(void);

/* Event sleds call these, with every register live. */
void arch_custom_event(void);
void arch_typed_event(void);
void hook_custom_event(const void *data, size_t size);
void hook_typed_event(size_t type, const void *data, size_t size);

/* `frame` is the stack pointer of the function's caller. Only general registers are `saved`. */
void hook_entry(uint32_t id, uintptr_t frame, const uintptr_t *saved);
void hook_entry_with_argument(uint32_t id, uintptr_t frame, const uintptr_t *saved);
void hook_exit(uint32_t id, uintptr_t frame, const uintptr_t *saved);
/* `jump` is the instruction after the sled. */
void hook_tail(uint32_t id, uintptr_t frame, const uintptr_t *saved, const uint8_t *jump);

/* By a register's number: its place in `saved`, from 1; or 0 if it is not there. */
extern const uint8_t arch_saved_places[JUMP_REGISTERS];

#pragma GCC visibility pop

#endif
