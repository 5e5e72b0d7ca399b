#include "runtime/event/arch/x86_64/cpu.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/handlers.h"
#include "runtime/event/track.h"

#include <cpuid.h>
#include <errno.h>

enum {
    FEATURES_LEAF = 1,
    XSAVE_LEAF = 0xd,
    COMPONENT_AVX = 2,
    COMPONENT_AVX512_HIGH = 7,
    JUMP_BUFFER_SP = 6,
};

_Static_assert(offsetof(struct handlers, call) == HANDLERS_CALL &&
                   offsetof(struct handlers, argument) == HANDLERS_ARGUMENT &&
                   offsetof(struct handlers, packed_ids) == HANDLERS_PACKED_IDS &&
                   offsetof(struct handlers, alone) == HANDLERS_ALONE &&
                   offsetof(struct self, muted) == SELF_MUTED,
               "the trampolines load these");
_Static_assert(SLED_ENTRY == TYPE_ENTRY && SLED_EXIT == TYPE_EXIT && SLED_TAIL == TYPE_TAIL &&
                   SLED_ENTRY_WITH_ARGUMENT == TYPE_ARGUMENT,
               "the trampolines pass these");

#pragma GCC visibility push(hidden)
uint32_t arch_vectors;
ptrdiff_t arch_errno_offset; /* From the thread pointer. */
uint64_t arch_state_size = XSAVE_HEADER + XSAVE_HEADER_SIZE;
void trampoline_entry(void), trampoline_exit(void), trampoline_tail(void);
void trampoline_entry_with_argument(void), trampoline_conditional(void);
void trampoline_stepped_entry(void), trampoline_stepped_tail(void),
    trampoline_stepped_argument(void);
#pragma GCC visibility pop

void (*const arch_trampolines[TRAMPOLINE_COUNT])(void) = {
    [SLED_ENTRY] = trampoline_entry,
    [SLED_EXIT] = trampoline_exit,
    [SLED_TAIL] = trampoline_tail,
    [SLED_ENTRY_WITH_ARGUMENT] = trampoline_entry_with_argument,
    [TRAMPOLINE_CONDITIONAL] = trampoline_conditional,
    [TRAMPOLINE_RED_ZONE + SLED_ENTRY] = trampoline_stepped_entry,
    [TRAMPOLINE_RED_ZONE + SLED_TAIL] = trampoline_stepped_tail,
    [TRAMPOLINE_RED_ZONE + SLED_ENTRY_WITH_ARGUMENT] = trampoline_stepped_argument,
};

/* rax, rcx, rdx; rsi, rdi, and r8 to r11. */
const uint8_t arch_saved_places[JUMP_REGISTERS] = {9, 8, 7, [6] = 6, 5, 4, 3, 2, 1};

/* Asks the kernel's XCR0, not glibc: its tunables hide features that the program still uses. */
__attribute__((target("xsave"))) void arch_start(void)
{
    arch_errno_offset = (char *)&errno - (char *)__builtin_thread_pointer();
    uint32_t size, offset, flags, unused;
    __cpuid(FEATURES_LEAF, unused, unused, flags, unused);
    if (!(flags & bit_OSXSAVE))
        return;
    uint64_t enabled = __builtin_ia32_xgetbv(0);
    uint32_t last = enabled >> COMPONENT_AVX512_HIGH & 1 ? COMPONENT_AVX512_HIGH : COMPONENT_AVX;
    if (!(enabled >> last & 1))
        return;
    __cpuid_count(XSAVE_LEAF, last, size, offset, flags, unused);
    arch_state_size = offset + size;
    arch_vectors = last == COMPONENT_AVX ? VECTORS_AVX : VECTORS_AVX512;
}

uintptr_t arch_jump_buffer_word(const jmp_buf buffer)
{
    return (uintptr_t)buffer->__jmpbuf[JUMP_BUFFER_SP];
}

const uint32_t arch_frame_pointer_number = 6;
const uint32_t arch_link_number = 0;
const uint32_t arch_signal_return_word = 0x0fc0c748; /* mov $SYS_rt_sigreturn, %rax */
