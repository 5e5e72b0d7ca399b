/* Reads the stack pointer in a jmp_buf. glibc scrambles it with a key of the process's, and rotates
 * it by an amount that depends on the CPU and on glibc's version. */
#ifndef RUNTIME_ENTRY_JUMP_BUFFER_H
#define RUNTIME_ENTRY_JUMP_BUFFER_H

#include <stdint.h>

struct jump_sample {
    uintptr_t stack_pointer;
    uintptr_t word; /* What setjmp() stored for it. */
};

struct jump_code {
    uintptr_t key;
    unsigned rotation;
};

static inline uintptr_t jump_decode(struct jump_code code, uintptr_t word)
{
    return (word >> code.rotation | word << (-code.rotation & 63)) ^ code.key;
}

/* From two samples at different depths of one stack. */
static inline struct jump_code jump_code_of(struct jump_sample one, struct jump_sample other)
{
    struct jump_code code = {0};
    while (code.rotation < 63 &&
           jump_decode(code, one.word ^ other.word) != (one.stack_pointer ^ other.stack_pointer))
        code.rotation++;
    code.key = jump_decode(code, one.word) ^ one.stack_pointer;
    return code;
}

#endif
