#include "tools/code/arch/arch.h"

static uint8_t number_of(x86_reg name)
{
    static const x86_reg names[][2] = {
        {X86_REG_RAX, X86_REG_EAX},  {X86_REG_RCX, X86_REG_ECX},  {X86_REG_RDX, X86_REG_EDX},
        {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RSP, X86_REG_ESP},  {X86_REG_RBP, X86_REG_EBP},
        {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDI, X86_REG_EDI},  {X86_REG_R8, X86_REG_R8D},
        {X86_REG_R9, X86_REG_R9D},   {X86_REG_R10, X86_REG_R10D}, {X86_REG_R11, X86_REG_R11D},
        {X86_REG_R12, X86_REG_R12D}, {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D},
        {X86_REG_R15, X86_REG_R15D},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i][0] == name || names[i][1] == name)
            return (uint8_t)(i + 1);
    return 0;
}

static uint8_t register_operand(const cs_x86 *detail, size_t index)
{
    const cs_x86_op *operand = &detail->operands[index];
    return index < detail->op_count && operand->type == X86_OP_REG ? number_of(operand->reg) : 0;
}

static bool has_constant(const cs_x86 *detail)
{
    return detail->op_count && detail->operands[detail->op_count - 1].type == X86_OP_IMM;
}

static void describe_step(const cs_insn *found, struct instruction *instruction)
{
    const cs_x86 *detail = &found->detail->x86;
    bool is_jcc = (detail->opcode[0] & 0xf0) == 0x70 ||
                  (detail->opcode[0] == 0x0f && (detail->opcode[1] & 0xf0) == 0x80);
    switch (found->id) {
    case X86_INS_RET:
        instruction->step = detail->op_count ? STEP_UNKNOWN : STEP_RETURN;
        return;
    case X86_INS_JMP:
        instruction->step = has_constant(detail) ? STEP_JUMP : STEP_INDIRECT;
        instruction->source = register_operand(detail, 0);
        return;
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
        instruction->step = STEP_UNKNOWN;
        return;
    case X86_INS_INT3:
        instruction->traits |= IS_PADDING | IS_PINNED;
        return;
    case X86_INS_HLT:
    case X86_INS_UD0:
    case X86_INS_UD2:
        instruction->step = STEP_TRAP;
        break;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
        instruction->step = STEP_BRANCH;
        break;
    default:
        if (is_in_group(found, CS_GRP_IRET))
            instruction->step = STEP_UNKNOWN;
        else if (is_in_group(found, CS_GRP_CALL) || is_in_group(found, CS_GRP_INT))
            instruction->step = STEP_CALL;
        else if (is_in_group(found, CS_GRP_JUMP))
            instruction->step = STEP_BRANCH;
        if (instruction->step == STEP_ON || (instruction->step == STEP_BRANCH && is_jcc))
            return;
    }
    instruction->traits |= IS_PINNED;
}

static void describe_effect(const cs_insn *found, struct instruction *instruction)
{
    const cs_x86 *detail = &found->detail->x86;
    uint8_t first = register_operand(detail, 0), second = register_operand(detail, 1);
    uint16_t on_stack = first == number_of(X86_REG_RSP) ? UINT16_MAX : 0;
    if (first && detail->operands[0].access != CS_AC_READ)
        instruction->result = first;
    switch (found->id) {
    case X86_INS_NOP:
        instruction->traits |= IS_PADDING;
        break;
    case X86_INS_ENDBR64:
        instruction->traits |= IS_LANDING | IS_PINNED;
        break;
    case X86_INS_PUSH:
        instruction->traits |= GROWS_STACK;
        break;
    case X86_INS_POP:
    case X86_INS_LEAVE:
        instruction->traits |= SHRINKS_STACK | LOADS;
        break;
    case X86_INS_SUB:
        instruction->traits |= on_stack & GROWS_STACK;
        break;
    case X86_INS_ADD:
        instruction->traits |= (on_stack & SHRINKS_STACK) | (has_constant(detail) ? 0 : SUMS);
        break;
    case X86_INS_LEA:
        instruction->traits |= detail->operands[1].mem.base == X86_REG_RIP ? LOADS
                               : detail->operands[1].mem.index             ? SUMS
                                                                           : 0;
        break;
    case X86_INS_MOV:
    case X86_INS_MOVABS:
        instruction->source = second;
        instruction->traits |= on_stack & SETS_STACK;
        instruction->traits |= first && second == number_of(X86_REG_RSP) ? SAVES_STACK : 0;
        if (detail->operands[0].size == sizeof(uint64_t) || has_constant(detail))
            instruction->traits |= second ? COPIES : LOADS;
        break;
    default:
        /* A conditional move, as between two pointers, computes nothing. */
        if (is_in_group(found, X86_GRP_CMOV))
            instruction->result = 0;
    }
}

/* Returns the number that capstone found in the field. */
static int64_t describe_memory(const cs_insn *found, const x86_op_mem *memory, struct shape *shape)
{
    const cs_x86_encoding *encoding = &found->detail->x86.encoding;
    struct instruction *instruction = &shape->instruction;
    bool is_address = found->id == X86_INS_LEA;
    instruction->traits |= (is_address ? 0 : USES_MEMORY) | (memory->index ? USES_INDEX : 0) |
                           (memory->base == X86_REG_RSP ? USES_STACK : 0);
    instruction->base = number_of(memory->base);
    if (memory->base == X86_REG_EIP)
        instruction->traits |= IS_PINNED;
    else if (memory->base == X86_REG_RIP)
        instruction->reference = is_address ? REFERS_TO_ADDRESS : REFERS_TO_MEMORY;
    else if (!memory->base && memory->index && !memory->segment)
        instruction->reference = REFERS_TO_CONSTANT;
    if (!encoding->disp_offset || !(instruction->reference || instruction->traits & USES_STACK))
        return 0;
    /* Capstone 4 gives a wrong disp_size after some prefixes. */
    uint8_t left = (uint8_t)(found->size - encoding->disp_offset);
    instruction->field = encoding->disp_offset;
    shape->field_size = left < sizeof(int32_t) ? 1 : sizeof(int32_t);
    if (encoding->imm_offset == encoding->disp_offset + 1)
        shape->field_size = 1;
    return memory->disp;
}

static int64_t read_field(const uint8_t *at, size_t size)
{
    int32_t number;
    int64_t wide;
    if (size == 1)
        return (int8_t)*at;
    if (size == sizeof number)
        return memcpy(&number, at, sizeof number), number;
    return memcpy(&wide, at, sizeof wide), wide;
}

static bool describe(const cs_insn *found, const uint8_t *code, struct shape *shape)
{
    if (!found)
        return false;
    const cs_x86 *detail = &found->detail->x86;
    const cs_x86_encoding *encoding = &detail->encoding;
    uint8_t size = (uint8_t)found->size;
    bool is_ud1 = detail->opcode[0] == 0x0f && detail->opcode[1] == 0xb9; /* Its size is wrong. */
    if (is_ud1 || encoding->disp_offset >= size || encoding->imm_offset >= size)
        return false;
    *shape = (struct shape){.instruction = {.size = size},
                            .key_size = encoding->disp_offset  ? encoding->disp_offset
                                        : encoding->imm_offset ? encoding->imm_offset
                                                               : size};
    struct instruction *instruction = &shape->instruction;
    /* A string instruction reads only the direction flag. */
    if (detail->prefix[0] != X86_PREFIX_REP && detail->prefix[0] != X86_PREFIX_REPNE)
        instruction->traits = flag_traits(found, X86_REG_EFLAGS);
    describe_step(found, instruction);
    if (instruction->step == STEP_ON)
        describe_effect(found, instruction);

    int64_t number = 0;
    for (size_t i = 0; i < detail->op_count && found->id != X86_INS_NOP; i++)
        if (detail->operands[i].type == X86_OP_MEM)
            number = describe_memory(found, &detail->operands[i].mem, shape);
    uint8_t constant_size = size - encoding->imm_offset;
    bool is_direct = instruction->step != STEP_ON && instruction->step <= STEP_JUMP &&
                     !is_in_group(found, CS_GRP_INT);
    bool may_be_address = (instruction->traits & LOADS || found->id == X86_INS_PUSH) &&
                          constant_size >= sizeof(int32_t) && !instruction->reference;
    if (has_constant(detail) && (is_direct || may_be_address)) {
        instruction->reference = is_direct ? REFERS_TO_CODE : REFERS_TO_CONSTANT;
        instruction->field = encoding->imm_offset;
        shape->field_size = constant_size;
        number = detail->operands[detail->op_count - 1].imm - (is_direct ? size : 0);
    }
    if (!instruction->reference)
        return true;
    /* The shape is used without capstone, so it must give what capstone gave. */
    return instruction->field &&
           (shape->field_size == 1 || shape->field_size == sizeof(int32_t) ||
            shape->field_size == sizeof(int64_t)) &&
           (int32_t)read_field(code + instruction->field, shape->field_size) == (int32_t)number;
}

static void complete(const struct shape *shape, const uint8_t *code,
                     struct instruction *instruction)
{
    if (!instruction->field)
        return;
    int64_t number = read_field(code + instruction->field, shape->field_size);
    if (instruction->reference == REFERS_TO_CONSTANT)
        instruction->target = (uint64_t)number;
    else if (instruction->reference)
        instruction->target = instruction_end(instruction) + (uint64_t)number;
    else if (number < 0)
        instruction->traits |= USES_RED_ZONE;
}

const struct decoder_arch decoder_arch_x86_64 = {CS_ARCH_X86, CS_MODE_64,   1, NULL, describe,
                                                 complete,    use_on_x86_64};
