/* Where this CPU's jumps lead: our reader against capstone, on random operands. */
#include "read_jump.h"
#include "tests/unit/suite.h"

#include <capstone.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 16, TRIES = 2000, CODE_SIZE = 32 };

#ifdef __x86_64__
#define CAPSTONE_TARGET CS_ARCH_X86, CS_MODE_64

static void make_jump(uint8_t *code, uint64_t bits)
{
    static const uint8_t direct[] = {0xe9, 0xeb, 0x75, 0x0f};
    if (bits & 3) {
        if (bits & 4)
            *code++ = 0x40 | (bits >> 8 & 15);
        code[0] = 0xff;
        code[1] = (code[1] & 0xc7) | 4 << 3;
    } else if ((code[0] = direct[bits >> 8 & 3]) == 0x0f) {
        code[1] = 0x80 | (code[1] & 15);
    }
}

static int8_t number_of(x86_reg name)
{
    static const x86_reg first[] = {X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX,
                                    X86_REG_RSP, X86_REG_RBP, X86_REG_RSI, X86_REG_RDI};
    for (int i = 0; i < 8; i++)
        if (first[i] == name)
            return (int8_t)i;
    return (int8_t)(name >= X86_REG_R8 && name <= X86_REG_R15 ? (int)name - X86_REG_R8 + 8
                                                              : JUMP_NO_REGISTER);
}

static struct jump jump_of(const cs_insn *instruction)
{
    const cs_x86_op *operand = instruction->detail->x86.operands;
    struct jump jump = jump_to(operand->type == X86_OP_IMM ? (uintptr_t)operand->imm : 0);
    if (operand->type == X86_OP_REG)
        jump.base = number_of(operand->reg);
    if (operand->type == X86_OP_MEM) {
        uintptr_t next = instruction->address + instruction->size;
        jump = (struct jump){(uintptr_t)operand->mem.disp +
                                 (operand->mem.base == X86_REG_RIP ? next : 0),
                             number_of(operand->mem.base), number_of(operand->mem.index),
                             (uint8_t)__builtin_ctz((unsigned)operand->mem.scale), true};
    }
    return jump;
}
#else
#define CAPSTONE_TARGET CS_ARCH_ARM64, CS_MODE_ARM

static void make_jump(uint8_t *code, uint64_t bits)
{
    uint32_t word = bits & 1 ? 0x14000000 | (uint32_t)(bits >> 38)
                             : 0xd61f0000 | (uint32_t)(bits >> 32) % 29 << 5;
    memcpy(code, &word, sizeof word);
}

static struct jump jump_of(const cs_insn *instruction)
{
    const cs_arm64_op *operand = instruction->detail->arm64.operands;
    struct jump jump = jump_to(operand->type == ARM64_OP_IMM ? (uintptr_t)operand->imm : 0);
    if (operand->type == ARM64_OP_REG)
        jump.base = (int8_t)(operand->reg - ARM64_REG_X0);
    return jump;
}
#endif

START_TEST(a_jump_is_read_as_capstone_reads_it)
{
    uint64_t seed = (uint64_t)_i;
    csh capstone;
    ck_assert(!cs_open(CAPSTONE_TARGET, &capstone));
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    for (int i = 0; i < TRIES; i++) {
        _Alignas(uint32_t) uint8_t code[CODE_SIZE];
        for (size_t at = 0; at < sizeof code; at++)
            code[at] = (uint8_t)next_random(&seed);
        make_jump(code, next_random(&seed));
        cs_insn *instruction;
        if (cs_disasm(capstone, code, sizeof code, (uintptr_t)code, 1, &instruction) != 1)
            ck_abort_msg("try %d is no instruction", i);
        struct jump ours = jump_read(code), theirs = jump_of(instruction);
        if (ours.offset != theirs.offset || ours.base != theirs.base ||
            ours.index != theirs.index || ours.loads != theirs.loads ||
            (ours.index != JUMP_NO_REGISTER && ours.shift != theirs.shift))
            ck_abort_msg("%s %s is misread", instruction->mnemonic, instruction->op_str);
        cs_free(instruction, 1);
    }
    cs_close(&capstone);
}

START_TEST(other_code_is_neither_jump_nor_stub)
{
    /* On x86-64 a call through rax, and on AArch64 nothing of note. */
    static _Alignas(uint32_t) const uint8_t code[CODE_SIZE] = {0xff, 0xd0};
    ck_assert(!jump_read(code).offset && !jump_uses_registers(jump_read(code)));
    ck_assert(!jump_stub_slot(code));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_jump_is_read_as_capstone_reads_it, 0, ROUNDS);
    tcase_add_test(tests, other_code_is_neither_jump_nor_stub);
}
