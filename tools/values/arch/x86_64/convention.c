/* The System V convention. */
#include "tools/values/arch/arch.h"

enum { RAX, RCX, RDX, RSI = 6, RDI, R8, R9, R10, R11 };
enum { DWARF_XMM0 = 17, WORDS_MAX = 2 };

struct classes {
    bool is_integer[WORDS_MAX], is_vector[WORDS_MAX];
    bool is_in_memory, is_long_double;
};

static struct classes classify(const struct shape *shape)
{
    struct classes classes = {.is_in_memory = shape_words(shape) > WORDS_MAX};
    for (size_t i = 0; i < shape->leaf_count && !classes.is_in_memory; i++) {
        const struct leaf *leaf = &shape->leaves[i];
        size_t word = leaf->offset >= WORD_SIZE;
        classes.is_in_memory = leaf->offset % leaf->size;
        classes.is_long_double |= leaf->is_float && leaf->size > WORD_SIZE;
        classes.is_integer[word] |= !leaf->is_float;
        classes.is_integer[1] |= !leaf->is_float && leaf->size > WORD_SIZE;
        classes.is_vector[word] |= leaf->is_float;
    }
    return classes;
}

/* False if the registers are used up. */
static bool put_in_registers(struct passing *passing, struct classes classes,
                             const uint8_t *integers, unsigned integer_count, struct place *place)
{
    struct passing after = *passing;
    for (uint64_t word = 0; word < WORDS_MAX; word++) {
        struct piece piece = {word * WORD_SIZE, WORD_SIZE, false, {0}};
        if (classes.is_integer[word] ? after.integers == integer_count
                                     : classes.is_vector[word] && after.vectors == FETCH_VECTORS)
            return false;
        if (classes.is_integer[word])
            piece.fetch = fetch_from(FETCH_REGISTER, integers[after.integers++], 0);
        else if (classes.is_vector[word])
            piece.fetch = fetch_from(FETCH_VECTOR, after.vectors++, 0);
        place_add(place, piece);
    }
    *passing = after;
    return true;
}

static struct place pass(struct passing *passing, const struct shape *shape)
{
    static const uint8_t integers[] = {RDI, RSI, RDX, RCX, R8, R9};
    if (shape->is_passed_by_address)
        return pass_address(&convention_x86_64, passing);
    struct classes classes = classify(shape);
    struct place place = {0};
    return !classes.is_in_memory && !classes.is_long_double &&
                   put_in_registers(passing, classes, integers, sizeof integers, &place)
               ? place
               : pass_on_stack(passing, shape, MAX(shape->alignment, shape->own_alignment));
}

static struct place give_back(struct passing *passing, const struct shape *shape)
{
    static const uint8_t integers[] = {RAX, RDX};
    struct classes classes = classify(shape);
    struct place place = {0};
    if (shape->is_passed_by_address || classes.is_in_memory) {
        passing->integers++;
        return place_at(fetch_from(FETCH_REGISTER, RAX, 0));
    }
    if (!classes.is_long_double)
        put_in_registers(&(struct passing){0}, classes, integers, sizeof integers, &place);
    return place;
}

static struct fetch dwarf_register(uint64_t number)
{
    static const int8_t numbers[] = {RAX, RDX, RCX, -1, RSI, RDI, -1, -1, R8, R9, R10, R11};
    if (number < sizeof numbers && numbers[number] >= 0)
        return fetch_from(FETCH_REGISTER, (unsigned)numbers[number], 0);
    return number - DWARF_XMM0 < FETCH_VECTORS
               ? fetch_from(FETCH_VECTOR, (unsigned)(number - DWARF_XMM0), 0)
               : fetch_from(FETCH_NOTHING, 0, 0);
}

const struct convention convention_x86_64 = {pass, give_back, dwarf_register};
