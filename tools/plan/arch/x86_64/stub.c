#include "tools/plan/arch/arch.h"

enum { NOP = 0x90, INT3 = 0xcc, JMP8 = 0xeb, JMP32 = 0xe9, JCC32 = 0x80, SLED_SIZE = 11 };

/* patcher/arch/x86_64/sled.c explains them. */
static size_t put_sled(struct text *code, enum sled_kind kind, const struct node *node)
{
    static const uint8_t compares[SLED_SIZE] = {0x48, 0x3d, 0, 0, 0, 0, 0x3d, 0, 0, 0, 0};
    static const uint8_t leaving[SLED_SIZE] = {0xc3, 0x2e, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0};
    (void)node;
    text_add(code, &(uint8_t){NOP}, code->size % 2);
    text_add(code, kind == SLED_EXIT ? leaving : compares, SLED_SIZE);
    return code->size - SLED_SIZE;
}

static void put_branch(struct text *code, const struct node *node)
{
    uint8_t condition = node->bytes[node->instruction.field - 1] & 0x0f;
    const uint8_t branch[] = {0x0f, JCC32 | condition, 0xfb, 0xff, 0xff, 0xff};
    text_add(code, branch, sizeof branch);
}

static size_t put_copy(struct text *code, const struct node *node)
{
    const struct instruction *instruction = &node->instruction;
    size_t start = code->size;
    text_add(code, node->bytes, instruction->size);
    if (instruction->reference != REFERS_TO_ADDRESS && instruction->reference != REFERS_TO_MEMORY)
        return NO_LINK;
    size_t link = start + instruction->field;
    link_arch_x86_64.shift((uint8_t *)code->start + link, instruction->address - start);
    return link;
}

const struct stub_arch stub_arch_x86_64 = {
    .links = &link_arch_x86_64,
    .jump_size = 5,
    .jump = {JMP32, 0xfb, 0xff, 0xff, 0xff},
    .short_jump_size = 2,
    .short_jump = JMP8,
    .filler = INT3,
    .put_sled = put_sled,
    .put_branch = put_branch,
    .put_copy = put_copy,
};
