#include "runtime/event/arch/arch.h"

#include <sys/auxv.h>

enum { JUMP_BUFFER_SP = 13 };

#pragma GCC visibility push(hidden)
uint32_t arch_has_sve;
void trampoline_entry(void), trampoline_exit(void), trampoline_tail(void);
void trampoline_entry_with_argument(void);
#pragma GCC visibility pop

void (*const arch_trampolines[TRAMPOLINE_COUNT])(void) = {
    [SLED_ENTRY] = trampoline_entry,
    [SLED_EXIT] = trampoline_exit,
    [SLED_TAIL] = trampoline_tail,
    [SLED_ENTRY_WITH_ARGUMENT] = trampoline_entry_with_argument,
};

/* x0 to x18. The sled has pushed x16. */
const uint8_t arch_saved_places[JUMP_REGISTERS] = {1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                                   11, 12, 13, 14, 15, 16, 23, 19, 20};

void arch_start(void)
{
    arch_has_sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
}

uintptr_t arch_jump_buffer_word(const jmp_buf buffer)
{
    return buffer->__jmpbuf[JUMP_BUFFER_SP];
}

const uint32_t arch_frame_pointer_number = 29;
const uint32_t arch_link_number = 30;
const uint32_t arch_signal_return_word = 0xd2801168; /* mov x8, #SYS_rt_sigreturn */
