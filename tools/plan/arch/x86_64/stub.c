#include "tools/plan/arch/arch.h"

enum { NOP = 0x90, INT3 = 0xcc, JMP8 = 0xeb, JMP32 = 0xe9, JCC32 = 0x80, SLED_SIZE = 11 };
enum { PUSH = 0x50, CALL32 = 0xe8 };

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

static uint32_t growth(const struct node *node)
{
    static const uint8_t subtract[] = {0x48, 0x83, 0xec};
    const uint8_t *bytes = node->bytes;
    size_t size = node->instruction.size;
    if (size == 1U + (size && bytes[0] == 0x41) && (bytes[size - 1] & 0xf8) == PUSH)
        return sizeof(uint64_t);
    return size == 4 && !memcmp(bytes, subtract, sizeof subtract) && bytes[3] <= INT8_MAX ? bytes[3]
                                                                                          : 0;
}

/* A direct call, or one through the GOT; a prefix that does nothing makes up for the latter's size.
 */
static bool make_call(const struct node *call, uint8_t bytes[WINDOW_SIZE_MAX])
{
    static const uint8_t prefixed[] = {0x67, CALL32, 0, 0, 0, 0};
    const struct instruction *instruction = &call->instruction;
    size_t size = instruction->size;
    if (instruction->step != STEP_CALL ||
        !(instruction->reference == REFERS_TO_CODE
              ? size == 5 || size == 6
              : instruction->reference == REFERS_TO_MEMORY && size == 6))
        return false;
    memcpy(bytes, prefixed + sizeof prefixed - size, size);
    return true;
}

static void put_release(struct text *code, int32_t bytes)
{
    text_add(code, (const uint8_t[]){0x48, 0x8d, 0xa4, 0x24}, 4); /* lea rsp, [rsp + bytes] */
    text_add(code, &bytes, sizeof bytes);
}

static size_t put_link(struct text *code, uint64_t target)
{
    text_add(code, &(uint32_t){(uint32_t)(target - code->size - LINK_SIZE)}, LINK_SIZE);
    return code->size - LINK_SIZE;
}

static void put_call_end(struct text *code, const struct node *call, size_t links[2])
{
    /* mov [rsp - 8], rax; lea rax, [rip + LINK]; mov [rsp], rax; mov rax, [rsp - 8] */
    static const uint8_t before[] = {0x48, 0x89, 0x44, 0x24, 0xf8, 0x48, 0x8d, 0x05};
    static const uint8_t after[] = {0x48, 0x89, 0x04, 0x24, 0x48, 0x8b, 0x44, 0x24, 0xf8};
    text_add(code, before, sizeof before);
    links[0] = put_link(code, instruction_end(&call->instruction));
    text_add(code, after, sizeof after);
    if (call->instruction.reference == REFERS_TO_CODE)
        text_add(code, &(uint8_t){JMP32}, 1);
    else
        text_add(code, (const uint8_t[]){0xff, 0x25}, 2); /* jmp [rip + LINK] */
    links[1] = put_link(code, call->instruction.target);
}

static const struct call_arch calls = {growth, make_call, put_release, put_call_end};

const struct stub_arch stub_arch_x86_64 = {
    .links = &link_arch_x86_64,
    .jump_size = 5,
    .jump = {JMP32, 0xfb, 0xff, 0xff, 0xff},
    .short_jump_size = 2,
    .short_jump = JMP8,
    .filler = INT3,
    .calls = &calls,
    .put_sled = put_sled,
    .put_branch = put_branch,
    .put_copy = put_copy,
};
