/* A link is the 32-bit distance in a jump, or in an operand that is relative to rip. */
#include "patcher/detours/plan.h"

#include <string.h>

static void shift(uint8_t *link, uint64_t distance)
{
    uint32_t field;
    memcpy(&field, link, sizeof field);
    field += (uint32_t)distance;
    memcpy(link, &field, sizeof field);
}

const struct link_arch link_arch_x86_64 = {INT32_MAX, shift};
