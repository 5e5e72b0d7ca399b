#include "tools/plan/arch/arch.h"

enum { WORD = 4, SLED_WORDS = 8, PAGE_MASK = 0xfff };

#define B 0x14000000U
#define NOP 0xd503201fU
#define ADRP 0x90000000U
#define ADD_CONSTANT 0x91000000U

static void put_word(struct text *code, uint32_t word)
{
    text_add(code, &word, WORD);
}

static uint32_t word_of(const struct node *node)
{
    uint32_t word;
    memcpy(&word, node->bytes, WORD);
    return word;
}

/* patcher/arch/aarch64/sled.c explains it. */
static size_t put_sled(struct text *code, enum sled_kind kind, const struct node *node)
{
    size_t start = code->size;
    put_word(code, B | SLED_WORDS);
    for (int i = 1; i < SLED_WORDS; i++)
        put_word(code, NOP);
    if (kind == SLED_EXIT)
        put_word(code, word_of(node));
    return start;
}

/* A conditional branch does not reach far, so it only chooses between two `b`. */
static void put_branch(struct text *code, const struct node *node)
{
    uint32_t word = word_of(node);
    bool tests_bit = (word & 0x7e000000) == 0x36000000;
    put_word(code, (word & ~((tests_bit ? 0x3fffU : 0x7ffffU) << 5)) | 2 << 5);
    put_word(code, B | 2);
    put_word(code, B);
}

static size_t put_copy(struct text *code, const struct node *node)
{
    const struct instruction *instruction = &node->instruction;
    uint32_t word = word_of(node), result = word & 31;
    if (instruction->reference != REFERS_TO_ADDRESS && instruction->reference != REFERS_TO_PAGE) {
        put_word(code, word);
        return NO_LINK;
    }
    size_t link = code->size;
    uint32_t offset = instruction->target & PAGE_MASK;
    put_word(code, ADRP | result);
    link_arch_aarch64.shift((uint8_t *)code->start + link,
                            instruction->target - offset - (link & ~(size_t)PAGE_MASK));
    if (offset && result != 31)
        put_word(code, ADD_CONSTANT | offset << 10 | result << 5 | result);
    return link;
}

const struct stub_arch stub_arch_aarch64 = {
    .links = &link_arch_aarch64,
    .jump_size = WORD,
    .jump = {0, 0, 0, B >> 24},
    .put_sled = put_sled,
    /* A trampoline's own rules undo the push, and an unwinder looks up its caller just before the
     * return address. */
    .sled_turns = {2 * WORD, 4 * WORD + 1, 5 * WORD, 6 * WORD},
    .sled_push = 16,
    .put_branch = put_branch,
    .put_copy = put_copy,
};
