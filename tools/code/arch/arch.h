/* What a CPU's port of the decoder supplies. */
#ifndef TOOLS_CODE_ARCH_ARCH_H
#define TOOLS_CODE_ARCH_ARCH_H

#include "tools/code/decoder.h"

#include <capstone.h>
#include <fnmatch.h>

/* All the instructions that start with the same `key_size` bytes. They differ only in the numbers
 * that follow, so capstone is asked once for each shape. */
struct shape {
    struct instruction instruction; /* At address 0. */
    uint8_t key_size;
    uint8_t field_size;
};

struct decoder_arch {
    cs_arch arch;
    cs_mode mode;
    uint8_t unit; /* Of instruction sizes. */

    /* For a CPU whose numbers lie within the instruction's word: clears them. Otherwise NULL. */
    uint32_t (*key_of)(uint32_t word);

    /* `found` was decoded from `code` at address 0, and is NULL if capstone refused. Returns false
     * for what is no instruction. */
    bool (*describe)(const cs_insn *found, const uint8_t *code, struct shape *shape);

    /* Adds what the shape leaves open to an instruction that has its address. */
    void (*complete)(const struct shape *shape, const uint8_t *code,
                     struct instruction *instruction);

    /* Capstone 4 is often wrong about which operands are read, so these go by the mnemonic. */
    enum use (*use)(const cs_insn *found, struct result_register wanted);
};

extern const struct decoder_arch decoder_arch_x86_64, decoder_arch_aarch64;

enum use use_on_x86_64(const cs_insn *found, struct result_register wanted);
enum use use_on_aarch64(const cs_insn *found, struct result_register wanted);

/* `pattern` is a glob, with `@(A|B)` for a choice. */
static inline bool mnemonic_is(const cs_insn *found, const char *pattern)
{
    return !fnmatch(pattern, found->mnemonic, FNM_EXTMATCH);
}

static inline bool is_in_group(const cs_insn *found, uint8_t group)
{
    return memchr(found->detail->groups, group, found->detail->groups_count);
}

/* READS_FLAGS and WRITES_FLAGS, given capstone's number for the flags register. */
uint16_t flag_traits(const cs_insn *found, uint16_t flags);

#endif
