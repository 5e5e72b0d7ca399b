#include "tools/code/arch/arch.h"

/* Their first operand is a source. */
#define READS_FIRST "@(st?(u)r?([bh])|stp|?([cf]|fc)cm[pn]?(e)|tst|[ct]b?(n)z)"
/* They may write more than their first. */
#define LOADS_SEVERAL "@(ld|swp|cas)*"

static bool is_wanted(unsigned name, struct result_register wanted)
{
    name -= wanted.number;
    return wanted.is_vector
               ? name == ARM64_REG_V0 || name == ARM64_REG_Q0 || name == ARM64_REG_D0 ||
                     name == ARM64_REG_S0 || name == ARM64_REG_H0 || name == ARM64_REG_B0
               : name == ARM64_REG_X0 || name == ARM64_REG_W0;
}

enum use use_on_aarch64(const cs_insn *found, struct result_register wanted)
{
    const cs_arm64 *detail = &found->detail->arm64;
    enum use use = USE_NONE;
    for (size_t i = 0; i < detail->op_count; i++) {
        const cs_arm64_op *operand = &detail->operands[i];
        if (operand->type == ARM64_OP_MEM &&
            (is_wanted(operand->mem.base, wanted) || is_wanted(operand->mem.index, wanted)))
            return USE_READ;
        if (operand->type == ARM64_OP_REG && is_wanted(operand->reg, wanted)) {
            if (i ? !mnemonic_is(found, LOADS_SEVERAL) : mnemonic_is(found, READS_FIRST))
                return USE_READ;
            use = USE_OTHER;
        }
    }
    return use;
}
