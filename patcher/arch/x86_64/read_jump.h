/* See patcher/jump.h. */
#ifndef PATCHER_ARCH_X86_64_READ_JUMP_H
#define PATCHER_ARCH_X86_64_READ_JUMP_H

#include "patcher/jump.h"

enum { JUMP_FIRST_ARGUMENT = 7 /* rdi */ };

static inline uintptr_t jump_number_at(const uint8_t *code)
{
    int32_t number;
    __builtin_memcpy(&number, code, sizeof number);
    return (uintptr_t)(intptr_t)number;
}

/* The address after a distance of four bytes, plus that distance. */
static inline uintptr_t jump_far_from(const uint8_t *distance)
{
    return (uintptr_t)distance + sizeof(int32_t) + jump_number_at(distance);
}

/* `code` is at the ModRM byte. */
static inline struct jump jump_read_operand(const uint8_t *code, uint8_t rex)
{
    enum { NO_OFFSET, SHORT_OFFSET, LONG_OFFSET, REGISTER };
    enum { REX_BASE = 1, REX_INDEX = 2, HAS_SIB = 4, NO_INDEX = 4, NO_BASE = 5 };
    uint8_t mode = *code >> 6, base = *code & 7;
    struct jump jump = jump_to(0);
    jump.loads = mode != REGISTER;
    code++;
    if (mode == NO_OFFSET && base == NO_BASE) {
        jump.offset = jump_far_from(code);
        return jump;
    }
    if (jump.loads && base == HAS_SIB) {
        int index = (*code >> 3 & 7) | (rex & REX_INDEX ? 8 : 0);
        jump.index = (int8_t)(index == NO_INDEX ? JUMP_NO_REGISTER : index);
        jump.shift = *code >> 6;
        base = *code++ & 7;
    }
    if (mode == NO_OFFSET && base == NO_BASE)
        mode = LONG_OFFSET;
    else
        jump.base = (int8_t)(base | (rex & REX_BASE ? 8 : 0));
    if (mode == SHORT_OFFSET || mode == LONG_OFFSET)
        jump.offset = mode == SHORT_OFFSET ? (uintptr_t)(int8_t)*code : jump_number_at(code);
    return jump;
}

/* A conditional jump counts as taken: its sled is silent otherwise. */
static inline struct jump jump_read(const uint8_t *code)
{
    enum { CS = 0x2e, NOTRACK = 0x3e, BND = 0xf2, JMP32 = 0xe9, JMP8 = 0xeb, JMP_OPERAND = 4 };
    while (*code == CS || *code == NOTRACK || *code == BND)
        code++;
    if (*code == JMP32)
        return jump_to(jump_far_from(code + 1));
    if (*code == JMP8 || (*code & 0xf0) == 0x70)
        return jump_to((uintptr_t)(code + 2 + (int8_t)code[1]));
    if (*code == 0x0f && (code[1] & 0xf0) == 0x80)
        return jump_to(jump_far_from(code + 2));
    uint8_t rex = (*code & 0xf0) == 0x40 ? *code++ : 0;
    return *code == 0xff && (code[1] >> 3 & 7) == JMP_OPERAND ? jump_read_operand(code + 1, rex)
                                                              : jump_to(0);
}

static inline uintptr_t jump_stub_slot(const uint8_t *code)
{
    if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa) /* endbr64 */
        code += 4;
    if (code[0] == 0x41 && code[1] == 0xbb) /* mold's mov $number, %r11d */
        code += 6;
    code += code[0] == 0xf2; /* bnd */
    return code[0] == 0xff && code[1] == 0x25 ? jump_far_from(code + 2) : 0;
}

/* Here such a jump reads the word itself. */
static inline uintptr_t jump_slot_before(const uint8_t *sled, int number)
{
    (void)sled, (void)number;
    return 0;
}

#endif
