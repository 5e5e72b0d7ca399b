/* Reads where the jump after a tail sled leads. Each CPU's read_jump.h has three functions, which
 * are inline since traced threads run them, and read no byte beyond the instructions:
 *
 *     jump_read(code)       The jump there. What is none, or none that is understood, leads to 0.
 *     jump_stub_slot(code)  The word that this entry of a procedure linkage table jumps through; 0
 *                           if it is no such entry.
 *     jump_slot_before(sled, number)
 *                           A guess at the word that the JUMP_LOOK_BACK bytes before the sled load
 *                           into that register, as code built with -fno-plt does; or 0. */
#ifndef PATCHER_JUMP_H
#define PATCHER_JUMP_H

#include <stdbool.h>
#include <stdint.h>

enum { JUMP_NO_REGISTER = -1, JUMP_REGISTERS = 32, JUMP_LOOK_BACK = 48 };

/* The target is offset + base + (index << shift), or with `loads` the word at that address.
 * Registers have the numbers that instructions give them. */
struct jump {
    uintptr_t offset;
    int8_t base, index;
    uint8_t shift;
    bool loads;
};

static inline struct jump jump_to(uintptr_t target)
{
    return (struct jump){target, JUMP_NO_REGISTER, JUMP_NO_REGISTER, 0, false};
}

static inline bool jump_uses_registers(struct jump jump)
{
    return jump.base != JUMP_NO_REGISTER || jump.index != JUMP_NO_REGISTER;
}

#endif
