/* What the encoders write, as capstone reads it, and which bytes pass for a sled. */
#include "patcher/arch.h"
#include "tests/unit/suite.h"

#include <capstone.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 48, X86_SIZE = 11, ARM_SIZE = 32 };

#define NOP 0x1f, 0x20, 0x03, 0xd5
static const uint8_t x86_entry[] = {0xeb, 9, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0, 0x55, 0x90};
static const uint8_t x86_compares[] = {0x48, 0x3d, 0, 0, 0, 0, 0x3d, 0, 0, 0, 0};
static const uint8_t x86_exit[] = {0xc3, 0x2e, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0, 0x55, 0x90};
static const uint8_t x86_split_entry[] = {0xeb, 9, 0x0f, 0x1f, 0x80, 0, 2, 0, 0, 0x66, 0x90};
static const uint8_t x86_split_exit[] = {0xc3, 0x0f, 0x1f, 0x80, 0, 2, 0, 0, 0x0f, 0x1f, 0};
static const uint8_t arm_sled[] = {8, 0, 0, 0x14, NOP, NOP, NOP, NOP, NOP, NOP, NOP};
/* push rdi; mov rdi, rax; push rsi; mov rsi, rcx; call; pop rsi; pop rdi */
static const uint8_t x86_custom[] = {0xeb, 0x0f, 0x57, 0x48, 0x89, 0xc7, 0x56, 0x48, 0x89,
                                     0xce, 0xe8, 0,    1,    0,    0,    0x5e, 0x5f};
static const uint8_t x86_typed[] = {0xeb, 0x14, 0x0f, 0x1f, 0x40, 0, 0x0f, 0x1f, 0x40, 0,    0x0f,
                                    0x1f, 0x40, 0,    0xe8, 0,    1, 0,    0,    0x90, 0x90, 0x90};
static const uint8_t arm_custom[] = {6, 0, 0, 0x14, NOP, NOP, NOP, 0x40, 0, 0, 0x94, NOP};
static const uint8_t arm_typed[] = {9,   0,    0, 0x14, NOP,  NOP, NOP, NOP,
                                    NOP, 0x40, 0, 0,    0x94, NOP, NOP};

static const struct example {
    uint16_t machine;
    enum sled_kind kind;
    const uint8_t *code;
    size_t size;
} examples[] = {
    {EM_X86_64, SLED_ENTRY, x86_entry, X86_SIZE},
    {EM_X86_64, SLED_ENTRY_WITH_ARGUMENT, x86_entry, X86_SIZE},
    {EM_X86_64, SLED_TAIL, x86_entry, X86_SIZE},
    {EM_X86_64, SLED_EXIT, x86_exit, X86_SIZE},
    {EM_X86_64, SLED_CUSTOM_EVENT, x86_custom, sizeof x86_custom},
    {EM_X86_64, SLED_TYPED_EVENT, x86_typed, sizeof x86_typed},
    {EM_AARCH64, SLED_ENTRY, arm_sled, ARM_SIZE},
    {EM_AARCH64, SLED_ENTRY_WITH_ARGUMENT, arm_sled, ARM_SIZE},
    {EM_AARCH64, SLED_TAIL, arm_sled, ARM_SIZE},
    {EM_AARCH64, SLED_EXIT, arm_sled, ARM_SIZE},
    {EM_AARCH64, SLED_CUSTOM_EVENT, arm_custom, sizeof arm_custom},
    {EM_AARCH64, SLED_TYPED_EVENT, arm_typed, sizeof arm_typed},
    {EM_X86_64, SLED_ENTRY, x86_compares, X86_SIZE},
    {EM_X86_64, SLED_TAIL, x86_compares, X86_SIZE},
    {EM_X86_64, SLED_EXIT, x86_compares, X86_SIZE},
    {EM_X86_64, SLED_ENTRY, x86_split_entry, X86_SIZE},
    {EM_X86_64, SLED_EXIT, x86_split_exit, X86_SIZE},
};
enum { EXAMPLES = sizeof examples / sizeof *examples };

/* A sled at a random address, patched with a random id and a slot anywhere within reach. */
struct trial {
    struct sled_map map;
    struct sled_site site;
    struct sled_patch patch;
    uint8_t on[SLED_SIZE_MAX];
    uint64_t slot;
    uint32_t id;
};

static struct trial patch_at_random(struct example example, uint64_t seed)
{
    struct trial trial = {.map.machine = example.machine};
    const struct sled_arch *arch = sled_arch_of(&trial.map);
    uint64_t address = (1ULL << 40) + (next_random(&seed) >> 20 & ~3ULL);
    uint64_t farthest = arch->reach - 2ULL * SLED_SIZE_MAX;
    uint64_t distance = next_random(&seed) % 4 ? next_random(&seed) % farthest : farthest;
    trial.slot = (next_random(&seed) % 2 ? address + distance : address - distance) & ~7ULL;
    trial.id = next_random(&seed) & 0xffffff;
    trial.site = (struct sled_site){example.kind, address, example.code, example.size, false};
    ck_assert_pstr_eq(sled_check(&trial.map, &trial.site), NULL);
    arch->encode(&trial.site, trial.id, trial.slot, &trial.patch);
    memcpy(trial.on, trial.patch.off, sizeof trial.on);
    memcpy(trial.on, &trial.patch.on_head, trial.patch.head_size);
    return trial;
}

/* The instructions that a thread runs through the sled, following its jumps. Addresses within the
 * sled are written as offsets, and an operand relative to rip as the address that it comes to. */
static const char *walk(const struct trial *trial, const uint8_t *code)
{
    static char path[1024];
    bool is_x86 = trial->map.machine == EM_X86_64;
    csh capstone;
    ck_assert(!cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : 0, &capstone));
    FILE *out = fmemopen(path, sizeof path, "w");
    uint64_t start = trial->site.address;
    for (uint64_t at = 0; at < trial->patch.size;) {
        cs_insn *step;
        ck_assert(cs_disasm(capstone, code + at, trial->patch.size - at, start + at, 1, &step));
        at += step->size;
        const char *rip = strstr(step->op_str, "[rip ");
        if (step->mnemonic[0] == 'j' || strcmp(step->mnemonic, "b") == 0) {
            uint64_t target = strtoull(step->op_str + !is_x86, NULL, 0) - start;
            fprintf(out, "%s %" PRIu64 "; ", step->mnemonic, target);
            at = strcmp(step->mnemonic, "jmp") == 0 || !is_x86 ? target : at;
        } else if (rip) {
            uint64_t distance = strtoull(rip + strlen("[rip + "), NULL, 0);
            fprintf(out, "%s *%#" PRIx64 "; ", step->mnemonic,
                    start + at + (strchr(rip, '-') ? -distance : distance));
        } else if (strstr("nop ret cmp", step->mnemonic)) {
            fprintf(out, "%s; ", step->mnemonic);
            at = step->mnemonic[0] == 'r' ? trial->patch.size : at;
        } else {
            fprintf(out, "%s %s; ", step->mnemonic, step->op_str);
        }
        cs_free(step, 1);
    }
    fclose(out);
    cs_close(&capstone);
    return path;
}

__attribute__((format(printf, 2, 3))) static void runs(const struct trial *trial,
                                                       const char *format, ...)
{
    char expected[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    ck_assert_str_eq(walk(trial, trial->on), expected);
}

START_TEST(a_sled_does_nothing_while_it_is_written_or_off)
{
    struct trial trial = patch_at_random(examples[_i % EXAMPLES], (uint64_t)_i);
    size_t head = trial.patch.head_size, size = trial.patch.size;
    ck_assert_uint_eq(size, trial.site.available);
    char idle[64];
    snprintf(idle, sizeof idle, "%s", walk(&trial, trial.site.code));

    /* A thread may see any mix of the old body's bytes and the new one's. */
    uint64_t seed = (uint64_t)_i;
    uint8_t torn[SLED_SIZE_MAX];
    for (size_t i = 0; i < size; i++)
        torn[i] = (i < head || next_random(&seed) % 2 ? trial.site.code : trial.patch.off)[i];
    ck_assert_str_eq(walk(&trial, torn), idle);

    const char *off = walk(&trial, trial.patch.off);
    ck_assert_msg(strcmp(off, idle) == 0 || strcmp(off, "cmp; cmp; ") == 0, "%s", off);
}

START_TEST(x86_entry_and_tail_sleds_call_through_the_slot)
{
    static const int kinds[] = {0, 1, 2, 12, 13, 14, 15};
    struct trial trial = patch_at_random(examples[kinds[_i % 7]], (uint64_t)_i);
    runs(&trial, "call *%#" PRIx64 "; cmp; ", trial.slot);
    ck_assert_str_eq(walk(&trial, trial.patch.off), "cmp; cmp; ");
    ck_assert_mem_eq(trial.on + 7, &trial.id, 4);
}

START_TEST(x86_exit_sleds_call_and_return)
{
    struct trial trial = patch_at_random(examples[_i % 2 ? 3 : 16], (uint64_t)_i);
    runs(&trial, "nop; call *%#" PRIx64 "; ret; ", trial.slot);
    ck_assert_mem_eq(trial.on + 8, &trial.id, 3);
}

START_TEST(x86_conditional_tail_sleds_call_only_if_the_jump_is_taken)
{
    static const char *const opposites[] = {"jno", "jo", "jae", "jb", "jne", "je", "ja", "jbe",
                                            "jns", "js", "jnp", "jp", "jge", "jl", "jg", "jle"};
    uint8_t code[sizeof x86_entry], condition = (uint8_t)(_i % 16);
    memcpy(code, x86_entry, X86_SIZE);
    code[X86_SIZE] = _i < 16 ? 0x70 | condition : 0x0f;
    code[X86_SIZE + 1] = 0x80 | condition;
    struct trial trial =
        patch_at_random((struct example){EM_X86_64, SLED_TAIL, code, sizeof code}, (uint64_t)_i);
    ck_assert(sled_arch_x86_64.is_conditional(&trial.site));
    runs(&trial, "%s 11; call *%#" PRIx64 "; nop; ", opposites[condition], trial.slot);
    ck_assert_str_eq(walk(&trial, trial.patch.off), "jmp 11; ");

    trial.site.kind = SLED_ENTRY;
    ck_assert(!sled_arch_x86_64.is_conditional(&trial.site));
}

START_TEST(an_x86_tail_sled_before_an_indirect_jump_steps_over_the_red_zone)
{
    uint8_t code[sizeof x86_entry];
    memcpy(code, x86_entry, sizeof code);
    code[X86_SIZE] = 0xff;
    struct trial trial =
        patch_at_random((struct example){EM_X86_64, SLED_TAIL, code, sizeof code}, (uint64_t)_i);
    runs(&trial, "lea rsp, [rsp - 0x80]; call *%#" PRIx64 "; ", trial.slot);
    ck_assert_str_eq(walk(&trial, trial.patch.off), "jmp 11; ");
}

START_TEST(a_branch_back_to_an_entry_sled_is_found)
{
    /* dec dword [rdi]; jne; ret. And cbnz w0; ret. */
    static const uint8_t x86_loop[] = {0xff, 0x0f, 0x75, (uint8_t)-15, 0xc3};
    static const uint8_t arm_loop[] = {0x00, 0xff, 0xff, 0x35, 0xc0, 0x03, 0x5f, 0xd6};
    struct example example = examples[_i ? 6 : 0];
    const struct sled_arch *arch = _i ? &sled_arch_aarch64 : &sled_arch_x86_64;
    size_t loop_size = _i ? sizeof arm_loop : sizeof x86_loop, size = example.size + loop_size;
    uint8_t code[ARM_SIZE + sizeof arm_loop];
    memcpy(mempcpy(code, example.code, example.size), _i ? arm_loop : x86_loop, loop_size);
    struct sled_site site = {SLED_ENTRY, 0x1000, code, .available = size};
    ck_assert(arch->may_be_in_loop(&site, size, site.address));

    /* Now the loop starts just after the sled. */
    memcpy(code + example.size + (_i ? 0 : 3), _i ? "\0\0\0" : "\xfc", _i ? 3 : 1);
    ck_assert(!arch->may_be_in_loop(&site, size, site.address));
}

START_TEST(an_x86_branch_to_a_split_part_may_lead_back_to_the_entry_sled)
{
    /* dec dword [rdi]; jne; ret. */
    uint8_t rest[] = {0xff, 0x0f, 0x0f, 0x85, 0, 1, 0, 0, 0xc3}, code[X86_SIZE + sizeof rest];
    memcpy(mempcpy(code, x86_entry, X86_SIZE), rest, sizeof rest);
    struct sled_site site = {SLED_ENTRY, 0x1000, code, .available = sizeof code};
    ck_assert(sled_arch_x86_64.may_be_in_loop(&site, sizeof code, site.address));

    /* Now it goes to the ret. */
    code[X86_SIZE + 5] = 0;
    ck_assert(!sled_arch_x86_64.may_be_in_loop(&site, sizeof code, site.address));
}

START_TEST(aarch64_sleds_call_through_the_slot_and_keep_every_register)
{
    struct trial trial = patch_at_random(examples[6 + _i % 4], (uint64_t)_i);
    unsigned low = trial.slot & 0xfff;
    char offset[16] = "";
    if (low)
        snprintf(offset, sizeof offset, low > 9 ? ", #%#x" : ", #%u", low);
    runs(&trial,
         "nop; stp x16, x30, [sp, #-0x10]!; adrp x16, #%#" PRIx64 "; ldr x16, [x16%s]; blr x16; "
         "ldp x16, x30, [sp], #0x10; b 32; ",
         trial.slot - low, offset);
    ck_assert_mem_eq(trial.on + 28, &trial.id, 4);
}

START_TEST(event_sleds_run_the_compilers_body)
{
    static const int events[] = {4, 5, 10, 11};
    struct trial trial = patch_at_random(examples[events[_i]], (uint64_t)_i);
    size_t head = trial.patch.head_size;
    ck_assert_mem_eq(trial.on + head, trial.site.code + head, trial.patch.size - head);
    const char *path = walk(&trial, trial.on);
    ck_assert_mem_eq(path, "nop; ", 5);
    ck_assert_ptr_nonnull(strstr(path, _i < 2 ? "call 0x" : "bl #0x"));
}

START_TEST(a_sled_with_any_bit_changed_is_refused)
{
    struct example example = examples[_i];
    struct sled_map map = {.machine = example.machine};
    uint8_t code[SLED_SIZE_MAX];
    struct sled_site site = {example.kind, 0x1000, code, example.size, false};
    /* An event sled's body depends on its arguments. */
    size_t fixed = !sled_is_event(example.kind) ? example.size : map.machine == EM_X86_64 ? 2 : 4;
    for (size_t bit = 0; bit < 8 * fixed; bit++) {
        memcpy(code, example.code, example.size);
        code[bit / 8] ^= 1 << bit % 8;
        ck_assert_msg(sled_check(&map, &site), "bit %zu", bit);
    }
}

START_TEST(a_refusal_names_its_reason)
{
    struct example example = examples[_i];
    bool is_x86 = example.machine == EM_X86_64;
    struct sled_map map = {.machine = example.machine};
    const struct sled_site good = {example.kind, 0x1000, example.code, example.size, false};
    struct sled_site site = good;
    site.address++;
    ck_assert_str_eq(sled_check(&map, &site), "it is not aligned");
    site = good;
    site.available--;
    ck_assert_str_eq(sled_check(&map, &site), "it lies outside the file's code");
    site = good;
    site.code = NULL;
    ck_assert_str_eq(sled_check(&map, &site), "it lies outside the file's code");
    site = good;
    site.kind = SLED_KIND_COUNT;
    ck_assert_str_eq(sled_check(&map, &site), "its kind is unknown");

    uint8_t code[SLED_SIZE_MAX];
    memcpy(code, example.code, example.size);
    const uint32_t breakpoint = is_x86 ? 0xcc : 0xd4200000;
    memcpy(code, &breakpoint, is_x86 ? 1 : 4);
    site = good;
    site.code = code;
    ck_assert_str_eq(sled_check(&map, &site), "a breakpoint is set on it");

    map.has_clang14 = true;
    ck_assert_int_eq(sled_check(&map, &good) != NULL, is_x86 && sled_is_event(example.kind));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_sled_does_nothing_while_it_is_written_or_off, 0, ROUNDS);
    tcase_add_loop_test(tests, x86_entry_and_tail_sleds_call_through_the_slot, 0, ROUNDS);
    tcase_add_loop_test(tests, x86_exit_sleds_call_and_return, 0, ROUNDS);
    tcase_add_loop_test(tests, x86_conditional_tail_sleds_call_only_if_the_jump_is_taken, 0, 32);
    tcase_add_loop_test(tests, aarch64_sleds_call_through_the_slot_and_keep_every_register, 0,
                        ROUNDS);
    tcase_add_loop_test(tests, an_x86_tail_sled_before_an_indirect_jump_steps_over_the_red_zone, 0,
                        8);
    tcase_add_loop_test(tests, a_branch_back_to_an_entry_sled_is_found, 0, 2);
    tcase_add_test(tests, an_x86_branch_to_a_split_part_may_lead_back_to_the_entry_sled);
    tcase_add_loop_test(tests, event_sleds_run_the_compilers_body, 0, 4);
    tcase_add_loop_test(tests, a_sled_with_any_bit_changed_is_refused, 0, EXAMPLES);
    tcase_add_loop_test(tests, a_refusal_names_its_reason, 0, EXAMPLES);
}
