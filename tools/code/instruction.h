/* What the analysis of machine code needs to know of one instruction, the same for each CPU. */
#ifndef TOOLS_CODE_INSTRUCTION_H
#define TOOLS_CODE_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

/* Where control goes next. */
enum step {
    STEP_ON,
    STEP_CALL,   /* Comes back to the next instruction; a system call too. */
    STEP_BRANCH, /* To `target` or on. */
    STEP_JUMP,   /* To `target`. */
    STEP_INDIRECT,
    STEP_RETURN,
    STEP_TRAP,
    STEP_UNKNOWN, /* No instruction that we know, or a way out that no compiler writes. */
};

/* What `target` is. */
enum reference {
    REFERS_TO_NOTHING,
    REFERS_TO_CODE,     /* Of a direct call or jump. */
    REFERS_TO_ADDRESS,  /* Computed from the program counter. */
    REFERS_TO_MEMORY,   /* Read or written, relative to the program counter. */
    REFERS_TO_PAGE,     /* AArch64's adrp. */
    REFERS_TO_CONSTANT, /* A number, which is an address only in a file that has a fixed one. */
};

enum trait {
    IS_PADDING = 1 << 0,
    IS_PINNED = 1 << 1,  /* It cannot run at another address. */
    IS_LANDING = 1 << 2, /* The CPU may demand it where an indirect call or jump arrives. */
    READS_FLAGS = 1 << 3,
    WRITES_FLAGS = 1 << 4,
    USES_MEMORY = 1 << 5,
    USES_INDEX = 1 << 6,    /* Its memory operand has an index register. */
    USES_STACK = 1 << 7,    /* Its memory operand is based on the stack pointer, */
    USES_RED_ZONE = 1 << 8, /* and lies below it. */
    GROWS_STACK = 1 << 9,
    SHRINKS_STACK = 1 << 10,
    LOADS = 1 << 11,       /* `result` becomes a whole word of memory, an address or a constant. */
    COPIES = 1 << 12,      /* `result` becomes `source`. */
    SUMS = 1 << 13,        /* `result` becomes the sum of two registers. */
    OFFSETS = 1 << 14,     /* AArch64: `result` becomes `source` plus `target`. */
    SETS_STACK = 1 << 15,  /* The stack pointer becomes `source`, or is loaded. */
    SAVES_STACK = 1 << 16, /* `result` becomes the stack pointer. */
};

struct instruction {
    uint64_t address;
    uint64_t target;
    uint32_t traits;
    uint8_t size;
    uint8_t step;
    uint8_t reference;
    uint8_t field;  /* x86-64: where the displacement or constant that gives `target` starts. */
    uint8_t result; /* General registers, numbered from 1; 0 for none. */
    uint8_t source; /* Also what an indirect jump goes through. */
    uint8_t base;   /* Of its memory operand. */
};

/* A register that may hold a function's result or its address, numbered as instructions do. */
struct result_register {
    bool is_vector;
    uint8_t number;
};

/* What an instruction does with the value in one. */
enum use {
    USE_NONE,
    USE_READ,
    USE_OTHER, /* It overwrites it, or would work as well with any other value. */
};

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->size;
}

static inline bool instruction_goes_on(const struct instruction *instruction)
{
    return instruction->step <= STEP_BRANCH;
}

#endif
