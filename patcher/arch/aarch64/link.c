/* A link is a `b` or an `adrp`. */
#include "patcher/detours/plan.h"

#include <string.h>

#define ADRP 0x90000000U
#define ADRP_MASK 0x9f000000U
#define ADRP_KEPT 0x9f00001fU
#define B_DISTANCE 0x03ffffffU

static void shift(uint8_t *link, uint64_t distance)
{
    uint32_t word;
    memcpy(&word, link, sizeof word);
    if ((word & ADRP_MASK) == ADRP) {
        uint32_t pages =
            ((word >> 29 & 3) | (word >> 5 & 0x7ffff) << 2) + (uint32_t)(distance >> 12);
        word = (word & ADRP_KEPT) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    } else {
        word = (word & ~B_DISTANCE) | ((word + (uint32_t)(distance >> 2)) & B_DISTANCE);
    }
    memcpy(link, &word, sizeof word);
}

const struct link_arch link_arch_aarch64 = {(128 << 20) - 4, shift};
