#include "tools/code/arch/arch.h"

/* Their first operand is a source too. */
#define READS_FIRST                                                                   \
    "@(add|sub|and|or|xor|cmp|test|neg|not|inc|dec|sh[lr]|sar|ro[lr]|bt|bswap|cmov*|" \
    "@(add|sub|mul|div|min|max|?(v)ucomi)s[sd]|vf?(n)m@(add|sub)*)"
/* Given one register twice, they make a constant. */
#define MAKES_A_CONSTANT "*@(xor|sub|sbb|cmpeq|ternlog)*"
/* Their middle operand only fills the upper part of the result. */
#define MERGES "v@(cvt|sqrt|round|rndscale|rcp|rsqrt|mov|pinsr|insert)*"

static bool is_wanted(unsigned name, struct result_register wanted)
{
    static const x86_reg names[][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    };
    if (wanted.is_vector)
        return name - wanted.number == X86_REG_XMM0 || name - wanted.number == X86_REG_YMM0 ||
               name - wanted.number == X86_REG_ZMM0;
    for (size_t i = 0; i < sizeof *names / sizeof **names; i++)
        if (names[wanted.number != 0][i] == name)
            return true;
    return false;
}

static bool is_source(const cs_insn *found, size_t index)
{
    const cs_x86_op *operands = found->detail->x86.operands;
    size_t last = found->detail->x86.op_count - 1U;
    if (last && operands[last].type == X86_OP_IMM && operands[last - 1].type == X86_OP_REG)
        last--;
    if (last && operands[last].type == X86_OP_REG && operands[last - 1].type == X86_OP_REG &&
        operands[last].reg == operands[last - 1].reg && mnemonic_is(found, MAKES_A_CONSTANT))
        return false;
    if (!index)
        return mnemonic_is(found, READS_FIRST) ||
               (found->id == X86_INS_IMUL && found->detail->x86.op_count < 3);
    return index == last || !mnemonic_is(found, MERGES);
}

enum use use_on_x86_64(const cs_insn *found, struct result_register wanted)
{
    const cs_detail *detail = found->detail;
    enum use use = USE_NONE;
    for (size_t i = 0; i < detail->x86.op_count && found->id != X86_INS_NOP; i++) {
        const cs_x86_op *operand = &detail->x86.operands[i];
        if (operand->type == X86_OP_MEM &&
            (is_wanted(operand->mem.base, wanted) || is_wanted(operand->mem.index, wanted)))
            return USE_READ;
        if (operand->type == X86_OP_REG && is_wanted(operand->reg, wanted)) {
            if (is_source(found, i))
                return USE_READ;
            use = USE_OTHER;
        }
    }
    /* These widen or divide rax, with no operand to name it. */
    if (is_wanted(X86_REG_RAX, wanted) && mnemonic_is(found, "@(cwde|cdq?(e)|cqo|mul|?(i)div)"))
        return USE_READ;
    for (size_t i = 0; i < detail->regs_write_count; i++)
        if (is_wanted(detail->regs_write[i], wanted) && found->id != X86_INS_VZEROUPPER)
            use = USE_OTHER;
    return use;
}
