#include "tools/code/arch/arch.h"

enum { WORD = 4, PAGE_MASK = 0xfff };

#define NOP 0xd503201fU

static uint8_t number_of(arm64_reg name)
{
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return (uint8_t)(name - ARM64_REG_X0 + 1);
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return (uint8_t)(name - ARM64_REG_W0 + 1);
    return name == ARM64_REG_X29 ? 30 : name == ARM64_REG_X30 ? 31 : 0;
}

static uint8_t register_operand(const cs_arm64 *detail, size_t index)
{
    const cs_arm64_op *operand = &detail->operands[index];
    return index < detail->op_count && operand->type == ARM64_OP_REG ? number_of(operand->reg) : 0;
}

static bool is_literal_load(uint32_t word)
{
    return (word & 0x3b000000) == 0x18000000;
}

/* The architecture keeps all that changes or reads the program counter in a few groups of
 * encodings. So an instruction that is newer than capstone is an ordinary one if it lies outside
 * them; inside them, we know those that authenticate a pointer. */
static bool describe_newer(uint32_t word, struct instruction *instruction)
{
    bool is_system = (word & 0xffc00000) == 0xd5000000;
    if ((word & 0xfffffbff) == 0xd65f0bff) {
        instruction->step = STEP_RETURN;
    } else if ((word & 0xfefff800) == 0xd61f0800) {
        instruction->step = STEP_INDIRECT;
        instruction->source = (uint8_t)((word >> 5 & 31) + 1);
    } else if ((word & 0xfefff800) == 0xd63f0800) {
        instruction->step = STEP_CALL;
        instruction->traits |= IS_PINNED;
    } else if (((word & 0x1c000000) == 0x14000000 && !is_system) || is_literal_load(word)) {
        return false;
    }
    return true;
}

static void describe_step(const cs_insn *found, struct instruction *instruction)
{
    const cs_arm64 *detail = &found->detail->arm64;
    switch (found->id) {
    case ARM64_INS_RET:
        /* One through another register than x30 is a jump that only assembly has. */
        instruction->step = register_operand(detail, 0) % 31 ? STEP_UNKNOWN : STEP_RETURN;
        break;
    case ARM64_INS_BR:
        instruction->step = STEP_INDIRECT;
        instruction->source = register_operand(detail, 0);
        break;
    case ARM64_INS_B:
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        instruction->step =
            found->id == ARM64_INS_B && detail->cc == ARM64_CC_INVALID ? STEP_JUMP : STEP_BRANCH;
        instruction->reference = REFERS_TO_CODE;
        if (found->id != ARM64_INS_B) /* Capstone 5 says that cbz reads them. */
            instruction->traits &= ~(uint32_t)READS_FLAGS;
        break;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
    case ARM64_INS_SVC:
        instruction->step = STEP_CALL;
        instruction->traits |= IS_PINNED;
        instruction->reference = found->id == ARM64_INS_BL ? REFERS_TO_CODE : REFERS_TO_NOTHING;
        break;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
        instruction->step = STEP_TRAP;
        instruction->traits |= IS_PINNED;
        break;
    case ARM64_INS_ERET:
    case ARM64_INS_DRPS:
        instruction->step = STEP_UNKNOWN;
        break;
    default:
        break;
    }
}

static void describe_effect(const cs_insn *found, struct instruction *instruction)
{
    const cs_arm64 *detail = &found->detail->arm64;
    uint8_t last = register_operand(detail, detail->op_count - 1U);
    bool on_stack = detail->op_count && detail->operands[0].type == ARM64_OP_REG &&
                    detail->operands[0].reg == ARM64_REG_SP;
    if (detail->operands[0].access != CS_AC_READ)
        instruction->result = register_operand(detail, 0);
    switch (found->id) {
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP:
        instruction->reference = found->id == ARM64_INS_ADR ? REFERS_TO_ADDRESS : REFERS_TO_PAGE;
        instruction->traits |= LOADS;
        break;
    case ARM64_INS_ADD:
        instruction->traits |= on_stack ? SHRINKS_STACK : last ? SUMS : LOADS | OFFSETS;
        instruction->source = register_operand(detail, 1);
        break;
    case ARM64_INS_SUB:
        instruction->traits |= on_stack ? GROWS_STACK : 0;
        break;
    case ARM64_INS_MOV:
        instruction->source = last;
        instruction->traits |= on_stack ? SETS_STACK : last ? COPIES : LOADS;
        break;
    case ARM64_INS_CSEL: /* As between two pointers, it computes nothing. */
    case ARM64_INS_LDR:
    case ARM64_INS_LDUR:
    case ARM64_INS_LDAR:
    case ARM64_INS_LDP:
        instruction->traits |= LOADS;
        break;
    default:
        break;
    }
    for (size_t i = 0; i < detail->op_count; i++) {
        const arm64_op_mem *memory = &detail->operands[i].mem;
        if (detail->operands[i].type != ARM64_OP_MEM)
            continue;
        instruction->traits |= USES_MEMORY | (memory->index ? USES_INDEX : 0);
        instruction->base = number_of(memory->base);
        if (memory->base == ARM64_REG_SP && detail->writeback)
            instruction->traits |= memory->disp < 0 ? GROWS_STACK : SHRINKS_STACK;
    }
}

static bool describe(const cs_insn *found, const uint8_t *code, struct shape *shape)
{
    uint32_t word;
    memcpy(&word, code, WORD);
    *shape = (struct shape){.instruction = {.size = WORD}, .key_size = WORD};
    struct instruction *instruction = &shape->instruction;
    bool is_bti = (word & ~0xc0U) == 0xd503241f, signs_return = (word & ~0x40U) == 0xd503233f;
    if (is_bti || signs_return)
        instruction->traits = IS_LANDING | IS_PINNED;
    if (word == NOP)
        instruction->traits = IS_PADDING;
    if (word <= UINT16_MAX) { /* udf, which linkers also fill gaps with. */
        instruction->traits = IS_PADDING | IS_PINNED;
        instruction->step = STEP_TRAP;
        return true;
    }
    if (!found || (word & 0xfe000800) == 0xd6000800)
        return describe_newer(word, instruction);

    instruction->traits |= flag_traits(found, ARM64_REG_NZCV);
    describe_step(found, instruction);
    if (instruction->step == STEP_ON)
        describe_effect(found, instruction);
    if (is_literal_load(word)) {
        instruction->reference = REFERS_TO_MEMORY;
        instruction->traits |= IS_PINNED;
    }
    return true;
}

/* The groups of encodings that hold a number, and where. */
static const struct number {
    uint32_t mask, value;
    uint8_t low, bits;
} numbers[] = {
    {0x7c000000, 0x14000000, 0, 26},  /* b, bl */
    {0xff000000, 0x54000000, 5, 19},  /* b.cond */
    {0x7e000000, 0x34000000, 5, 19},  /* cbz, cbnz */
    {0x7e000000, 0x36000000, 5, 14},  /* tbz, tbnz */
    {0x3b000000, 0x18000000, 5, 19},  /* A literal's load. */
    {0x1f000000, 0x10000000, 5, 19},  /* adr, adrp; two more bits stand apart. */
    {0x3b000000, 0x39000000, 10, 12}, /* A load or store with an unsigned offset. */
    {0x1f800000, 0x12800000, 5, 16},  /* movz, movn, movk */
    {0x1f800000, 0x11000000, 11, 11}, /* add, sub; one bit stays, as with 0 they are a `mov`. */
};

static const struct number *number_in(uint32_t word)
{
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if ((word & numbers[i].mask) == numbers[i].value)
            return &numbers[i];
    return NULL;
}

static uint32_t key_of(uint32_t word)
{
    const struct number *number = number_in(word);
    if (!number)
        return word;
    uint32_t field = ((1U << number->bits) - 1) << number->low;
    return (word & ~field) | (number->low == 11 && word & field ? 1 << 10 : 0);
}

static void complete(const struct shape *shape, const uint8_t *code,
                     struct instruction *instruction)
{
    uint32_t word;
    memcpy(&word, code, WORD);
    if (shape->instruction.traits & OFFSETS)
        instruction->target = word >> 10 & PAGE_MASK;
    const struct number *number = instruction->reference ? number_in(word) : NULL;
    if (!number)
        return;
    int64_t words = (int32_t)(word << (32 - number->low - number->bits)) >> (32 - number->bits);
    uint64_t distance = (uint64_t)words * WORD;
    if (instruction->reference == REFERS_TO_ADDRESS || instruction->reference == REFERS_TO_PAGE)
        distance |= word >> 29 & 3;
    instruction->target = instruction->reference == REFERS_TO_PAGE
                              ? (instruction->address & ~(uint64_t)PAGE_MASK) + (distance << 12)
                              : instruction->address + distance;
}

const struct decoder_arch decoder_arch_aarch64 = {CS_ARCH_ARM64, CS_MODE_ARM, WORD,          key_of,
                                                  describe,      complete,    use_on_aarch64};
