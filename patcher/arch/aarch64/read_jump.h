/* See patcher/jump.h. */
#ifndef PATCHER_ARCH_AARCH64_READ_JUMP_H
#define PATCHER_ARCH_AARCH64_READ_JUMP_H

#include "patcher/jump.h"

enum { JUMP_FIRST_ARGUMENT = 0 };

static inline uint32_t jump_word_at(const uint8_t *code)
{
    uint32_t word;
    __builtin_memcpy(&word, code, sizeof word);
    return word;
}

static inline struct jump jump_read(const uint8_t *code)
{
    while ((jump_word_at(code) | 0x40) == 0xd50323ff) /* autiasp, autibsp */
        code += 4;
    uint32_t word = jump_word_at(code);
    struct jump jump = jump_to(0);
    if ((word & 0xfc000000) == 0x14000000) /* b */
        jump.offset = (uintptr_t)(code + ((int32_t)(word << 6) >> 4));
    else if ((word & 0xfffffc1f) == 0xd61f0000) /* br */
        jump.base = (int8_t)(word >> 5 & 31);
    return jump;
}

/* The address that the adrp at `code` and this ldr read from. */
static inline uintptr_t jump_slot_of_pair(const uint8_t *code, uint32_t ldr)
{
    uint32_t adrp = jump_word_at(code);
    intptr_t pages = (intptr_t)((int32_t)(adrp << 8) >> 13) * 4 + (adrp >> 29 & 3);
    return (((uintptr_t)code >> 12) + (uintptr_t)pages) * 4096 + (ldr >> 10 & 0xfff) * 8UL;
}

static inline uintptr_t jump_stub_slot(const uint8_t *code)
{
    if (jump_word_at(code) == 0xd503245f) /* bti c */
        code += 4;
    uint32_t adrp = jump_word_at(code), ldr;
    if ((adrp & 0x9f00001f) != 0x90000010 ||                         /* adrp x16 */
        ((ldr = jump_word_at(code + 4)) & 0xffc003ff) != 0xf9400211) /* ldr x17, [x16] */
        return 0;
    bool adds = (jump_word_at(code + 8) & 0xffc003ff) == 0x91000210; /* add x16, x16 */
    if (jump_word_at(code + (adds ? 12 : 8)) != 0xd61f0220)          /* br x17 */
        return 0;
    return jump_slot_of_pair(code, ldr);
}

static inline uintptr_t jump_slot_before(const uint8_t *sled, int number)
{
    uint32_t ldr = 0;
    for (const uint8_t *code = sled - 4; code >= sled - JUMP_LOOK_BACK; code -= 4) {
        uint32_t word = jump_word_at(code);
        if (ldr && (word & 0x9f00001f) == (0x90000000 | (ldr >> 5 & 31))) /* adrp */
            return jump_slot_of_pair(code, ldr);
        if (!ldr && (word & 0xffc0001f) == (0xf9400000 | (uint32_t)number))
            ldr = word;
    }
    return 0;
}

#endif
