/* The AAPCS64 convention. */
#include "tools/values/arch/arch.h"

enum { X8 = 8 };
enum { INTEGERS = 8, SCRATCH_REGISTERS = 16, DWARF_V0 = 64, WORDS_MAX = 2, FLOATS_MAX = 4 };

/* How many floats of one size it consists of; 0 if it is no such thing. */
static uint64_t count_floats(const struct shape *shape)
{
    for (size_t i = 0; i < shape->leaf_count; i++)
        if (!shape->leaves[i].is_float || shape->leaves[i].size != shape->leaves->size)
            return 0;
    uint64_t count = shape->leaf_count ? shape->size / shape->leaves->size : 0;
    return count <= FLOATS_MAX && count <= shape->leaf_count ? count : 0;
}

static bool is_passed_by_address(const struct shape *shape)
{
    return shape->is_passed_by_address || (!count_floats(shape) && shape_words(shape) > WORDS_MAX);
}

static struct place pass(struct passing *passing, const struct shape *shape)
{
    if (is_passed_by_address(shape))
        return pass_address(&convention_aarch64, passing);
    uint64_t floats = count_floats(shape), count = floats ? floats : shape_words(shape);
    uint64_t size = floats ? shape->leaves->size : WORD_SIZE;
    unsigned *next = floats ? &passing->vectors : &passing->integers;
    if (!floats && shape->alignment > WORD_SIZE)
        *next += *next % 2;
    if (*next + count > INTEGERS) {
        *next = INTEGERS;
        return pass_on_stack(passing, shape,
                             MIN(shape->alignment, WORDS_MAX * (uint64_t)WORD_SIZE));
    }
    struct place place = {0};
    for (uint64_t i = 0; i < count; i++)
        place_add(&place,
                  (struct piece){i * size, size, false,
                                 fetch_from(floats ? FETCH_VECTOR : FETCH_REGISTER, (*next)++, 0)});
    return place;
}

/* The address of a result in memory comes in x8, which the function need not keep. */
static struct place give_back(struct passing *passing, const struct shape *shape)
{
    passing->result_address = is_passed_by_address(shape) ? X8 : 0;
    return is_passed_by_address(shape) ? (struct place){0} : pass(&(struct passing){0}, shape);
}

static struct fetch dwarf_register(uint64_t number)
{
    if (number < SCRATCH_REGISTERS)
        return fetch_from(FETCH_REGISTER, (unsigned)number, 0);
    return number - DWARF_V0 < FETCH_VECTORS
               ? fetch_from(FETCH_VECTOR, (unsigned)(number - DWARF_V0), 0)
               : fetch_from(FETCH_NOTHING, 0, 0);
}

const struct convention convention_aarch64 = {pass, give_back, dwarf_register};
