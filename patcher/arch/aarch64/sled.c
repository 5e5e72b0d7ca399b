/* The compiler's sled is `b +32` and seven nops. Patched:
 *
 *     b    +32                   nop when on: Arm lets B and NOP replace each other under a
 *     stp  x16, x30, [sp, -16]!  running thread
 *     adrp x16, slot
 *     ldr  x16, [x16, :lo12:slot]
 *     blr  x16
 *     ldp  x16, x30, [sp], 16
 *     b    +8
 *     .word id
 *
 * An event sled keeps the compiler's body and has the same head. */
#include "patcher/arch.h"

#include <string.h>

enum { WORD = 4, SLED_WORDS = 8, CUSTOM_WORDS = 6, TYPED_WORDS = 9 };

#define B 0x14000000U
#define BL 0x94000000U
#define BRANCH_MASK 0xfc000000U
#define NOP 0xd503201fU
#define HINT_MASK 0xfffff01fU
#define RETURN 0xd65f0000U
#define RETURN_MASK 0xffff0000U
#define BRK 0xd4200000U
#define BRK_MASK 0xffe0001fU
#define PUSH_X16_X30 0xa9bf7bf0U
#define POP_X16_X30 0xa8c17bf0U
#define ADRP_X16 0x90000010U
#define LDR_X16_X16 0xf9400210U
#define BLR_X16 0xd63f0200U

static const uint32_t idle[SLED_WORDS] = {B | SLED_WORDS, NOP, NOP, NOP, NOP, NOP, NOP, NOP};

static uint32_t words(enum sled_kind kind)
{
    return kind == SLED_CUSTOM_EVENT  ? CUSTOM_WORDS
           : kind == SLED_TYPED_EVENT ? TYPED_WORDS
                                      : SLED_WORDS;
}

static size_t size(enum sled_kind kind)
{
    return (size_t)words(kind) * WORD;
}

static uint32_t word_at(const struct sled_site *site, size_t index)
{
    uint32_t word;
    memcpy(&word, site->code + index * WORD, WORD);
    return word;
}

static size_t event_call_index(enum sled_kind kind)
{
    return kind == SLED_CUSTOM_EVENT ? 4 : 6;
}

static const char *check(const struct sled_site *site)
{
    if (site->address % WORD)
        return "it is not aligned";
    if ((word_at(site, 0) & BRK_MASK) == BRK)
        return "a breakpoint is set on it";
    if (sled_is_event(site->kind)) {
        bool right = word_at(site, 0) == (B | words(site->kind)) &&
                     (word_at(site, event_call_index(site->kind)) & BRANCH_MASK) == BL;
        return right ? NULL : "its bytes are not an event sled's";
    }
    return memcmp(site->code, idle, sizeof idle) == 0 ? NULL : "its bytes are not an idle sled's";
}

/* Clang 14 and 19 list a tail call's sled as an exit. Hints, such as autiasp, may come between. */
static bool is_tail(const struct sled_site *site)
{
    for (size_t index = SLED_WORDS; site->kind == SLED_EXIT && index < site->available / WORD;
         index++)
        if ((word_at(site, index) & HINT_MASK) != NOP)
            return (word_at(site, index) & RETURN_MASK) != RETURN;
    return site->kind == SLED_TAIL;
}

/* There is no conditional tail call and no red zone. */
static bool never(const struct sled_site *site)
{
    (void)site;
    return false;
}

/* The distance of a B, B.cond, CBZ, CBNZ, TBZ or TBNZ; 0 for any other instruction. */
static int64_t branch_distance(uint32_t word)
{
    if ((word & BRANCH_MASK) == B)
        return (int32_t)(word << 6) >> 4;
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return (int64_t)((int32_t)(word << 8) >> 13) * WORD;
    return (word & 0x7e000000) == 0x36000000 ? (int64_t)((int32_t)(word << 13) >> 18) * WORD : 0;
}

static bool may_be_in_loop(const struct sled_site *site, size_t size, uint64_t start)
{
    for (size_t index = SLED_WORDS; index < size / WORD; index++) {
        int64_t distance = branch_distance(word_at(site, index));
        if (distance &&
            site->address + index * WORD + (uint64_t)distance - start <= site->address - start)
            return true;
    }
    return false;
}

static void encode(const struct sled_site *site, uint32_t id, uint64_t slot,
                   struct sled_patch *patch)
{
    uint32_t pages = (uint32_t)((slot >> 12) - ((site->address + 2ULL * WORD) >> 12));
    const uint32_t sled[SLED_WORDS] = {
        B | words(site->kind),
        PUSH_X16_X30,
        ADRP_X16 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5,
        LDR_X16_X16 | (uint32_t)(slot & 0xfff) / 8 << 10,
        BLR_X16,
        POP_X16_X30,
        B | 2,
        id,
    };
    memcpy(patch->off, sled, sizeof sled);
    patch->size = (uint8_t)size(site->kind);
    patch->head_size = WORD;
    patch->on_head = NOP;
    if (sled_is_event(site->kind))
        memcpy(patch->off + WORD, site->code + WORD, patch->size - (size_t)WORD);
}

const struct sled_arch sled_arch_aarch64 = {
    "AArch64", UINT32_MAX - 0xfffULL, size,   check, is_tail, never,
    never,     may_be_in_loop,        encode, idle,
};
