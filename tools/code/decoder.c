#include "tools/code/decoder.h"

#include "fdr/base/hash.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/code/arch/arch.h"

#include <elf.h>
#include <stdlib.h>

/* Capstone takes about a microsecond for an instruction, and compilers use few shapes. So the known
 * shapes are kept: in a hash table if the keys are words, else in a tree with a level for each
 * byte. */
enum { WORD_SLOTS = 1 << 17, NODE_LIMIT = 1 << 16, IS_SHAPE = 1 << 30 };

struct node {
    uint32_t next[UINT8_MAX + 1]; /* 0, a node's index, or IS_SHAPE and a shape's index. */
};

struct word_slot {
    struct shape shape;
    uint32_t key;
};

struct decoder {
    const struct decoder_arch *arch;
    csh capstone;
    cs_insn *found;
    struct word_slot *words;
    struct node *nodes;
    struct shape *shapes;
    size_t node_count, shape_count;
};

struct decoder *decoder_new(uint16_t machine)
{
    struct decoder *decoder = array_new(1, sizeof *decoder);
    decoder->arch = machine == EM_X86_64 ? &decoder_arch_x86_64 : &decoder_arch_aarch64;
    cs_err error = cs_open(decoder->arch->arch, decoder->arch->mode, &decoder->capstone);
    if (error == CS_ERR_OK)
        error = cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    if (error != CS_ERR_OK || !(decoder->found = cs_malloc(decoder->capstone)))
        fail(EXIT_FAILURE, "cannot start capstone: %s", cs_strerror(error));
    if (decoder->arch->key_of)
        decoder->words = array_new(WORD_SLOTS, sizeof *decoder->words);
    else
        decoder->nodes = array_new(NODE_LIMIT, sizeof *decoder->nodes); /* Few are ever touched. */
    decoder->node_count = 1;
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    cs_free(decoder->found, 1);
    cs_close(&decoder->capstone);
    free(decoder->words);
    free(decoder->nodes);
    free(decoder->shapes);
    free(decoder);
}

unsigned decoder_version(void)
{
    return cs_version(NULL, NULL);
}

uint16_t flag_traits(const cs_insn *found, uint16_t flags)
{
    uint16_t traits = 0;
    for (size_t i = 0; i < found->detail->regs_read_count; i++)
        traits |= found->detail->regs_read[i] == flags ? READS_FLAGS : 0;
    for (size_t i = 0; i < found->detail->regs_write_count; i++)
        traits |= found->detail->regs_write[i] == flags ? WRITES_FLAGS : 0;
    return traits;
}

static const cs_insn *ask_capstone(struct decoder *decoder, struct bytes code, uint64_t address)
{
    const uint8_t *bytes = (const uint8_t *)code.start;
    return cs_disasm_iter(decoder->capstone, &bytes, &code.size, &address, decoder->found)
               ? decoder->found
               : NULL;
}

static struct word_slot *slot_for(const struct decoder *decoder, const void *key, uint32_t *word)
{
    memcpy(word, key, sizeof *word);
    return &decoder->words[hash_word(0, *word) % WORD_SLOTS];
}

static const struct shape *recall(const struct decoder *decoder, struct bytes code)
{
    uint32_t next = 0, word;
    if (decoder->words) {
        const struct word_slot *slot =
            code.size < sizeof word ? NULL : slot_for(decoder, code.start, &word);
        return slot && slot->shape.key_size && slot->key == word ? &slot->shape : NULL;
    }
    for (size_t i = 0; i < code.size; i++) {
        next = decoder->nodes[next].next[(uint8_t)code.start[i]];
        if (next & IS_SHAPE)
            return &decoder->shapes[next - IS_SHAPE];
        if (!next)
            break;
    }
    return NULL;
}

static void remember(struct decoder *decoder, const uint8_t *key, const struct shape *shape)
{
    if (decoder->words) {
        uint32_t word;
        struct word_slot *slot = slot_for(decoder, key, &word);
        *slot = (struct word_slot){*shape, word};
        return;
    }
    uint32_t *next = &decoder->nodes[0].next[key[0]];
    for (size_t i = 1; i < shape->key_size; i++) {
        if (!*next && decoder->node_count == NODE_LIMIT)
            return;
        if (!*next)
            *next = (uint32_t)decoder->node_count++;
        next = &decoder->nodes[*next].next[key[i]];
    }
    *next = IS_SHAPE + (uint32_t)decoder->shape_count;
    ARRAY_ADD(decoder->shapes, decoder->shape_count) = *shape;
}

void decoder_read(struct decoder *decoder, struct bytes code, uint64_t address,
                  struct instruction *instruction)
{
    const struct decoder_arch *arch = decoder->arch;
    const uint8_t *bytes = (const uint8_t *)code.start;
    uint32_t word;
    if (arch->key_of && code.size >= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        word = arch->key_of(word);
        code = (struct bytes){(const char *)&word, sizeof word};
    }
    const uint8_t *key = (const uint8_t *)code.start;
    const struct shape *shape = recall(decoder, code);
    struct shape fresh;
    if (!shape && code.size >= arch->unit &&
        arch->describe(ask_capstone(decoder, code, 0), key, &fresh)) {
        remember(decoder, key, &fresh);
        shape = &fresh;
    }
    if (!shape || shape->instruction.size > code.size) {
        *instruction = (struct instruction){.address = address,
                                            .size = code.size < arch->unit ? 1 : arch->unit,
                                            .step = STEP_UNKNOWN};
        return;
    }
    *instruction = shape->instruction;
    instruction->address = address;
    arch->complete(shape, bytes, instruction);
}

enum use decoder_use(struct decoder *decoder, struct bytes code, struct result_register wanted)
{
    const cs_insn *found = ask_capstone(decoder, code, 0);
    return found ? decoder->arch->use(found, wanted) : USE_OTHER;
}

size_t decoder_print(struct decoder *decoder, struct bytes code, uint64_t address, struct text *out)
{
    const cs_insn *found = code.size ? ask_capstone(decoder, code, address) : NULL;
    if (found) {
        text_put(out, found->mnemonic);
        text_put(out, found->op_str[0] ? " " : "");
        text_put(out, found->op_str);
        return found->size;
    }
    uint32_t word;
    if (decoder->arch->unit != sizeof word || code.size < sizeof word)
        return 0;
    memcpy(&word, code.start, sizeof word);
    /* Capstone 4 does not know the instructions that authenticate a return address. */
    if (word == 0xd65f0bff || word == 0xd65f0fff)
        text_put(out, word == 0xd65f0bff ? "retaa" : "retab");
    else
        text_format(out, ".inst %#x", word);
    return sizeof word;
}
