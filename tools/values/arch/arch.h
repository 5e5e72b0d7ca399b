/* A CPU's calling convention. These are pure functions, so either host has both. */
#ifndef TOOLS_VALUES_ARCH_H
#define TOOLS_VALUES_ARCH_H

#include "tools/values/place.h"

#include <sys/param.h>

enum { SHAPE_LEAVES_MAX = 16, WORD_SIZE = 8 };

/* What a convention needs to know of a type. */
struct shape {
    uint64_t size, alignment;
    struct leaf {
        uint64_t offset, size;
        bool is_float;
    } leaves[SHAPE_LEAVES_MAX]; /* Its scalars. One that has more is too large for registers. */
    size_t leaf_count;
    bool is_passed_by_address;
    uint64_t own_alignment; /* What the source asks for the whole, and not for a member. */
};

/* What the parameters so far have taken. */
struct passing {
    unsigned integers, vectors;
    uint64_t stack;
    /* The register with the address of a result in memory, unless that is a parameter. */
    uint8_t result_address;
};

struct convention {
    struct place (*pass)(struct passing *passing, const struct shape *shape);
    /* Comes before the parameters, as the result's address may be the first. */
    struct place (*give_back)(struct passing *passing, const struct shape *shape);
    /* The register that DWARF numbers so; FETCH_NOTHING unless the hooks have it. */
    struct fetch (*dwarf_register)(uint64_t number);
};

extern const struct convention convention_x86_64, convention_aarch64;

static inline struct shape shape_of_scalar(bool is_float)
{
    return (struct shape){WORD_SIZE, WORD_SIZE, {{0, WORD_SIZE, is_float}}, 1, false, 0};
}

static inline uint64_t shape_words(const struct shape *shape)
{
    return (shape->size + WORD_SIZE - 1) / WORD_SIZE;
}

static inline struct place pass_on_stack(struct passing *passing, const struct shape *shape,
                                         uint64_t alignment)
{
    alignment = MAX(alignment, WORD_SIZE);
    uint64_t start = (passing->stack + alignment - 1) / alignment * alignment;
    passing->stack = start + shape_words(shape) * WORD_SIZE;
    return place_at(fetch_from(FETCH_FRAME, 0, start));
}

static inline struct place pass_address(const struct convention *convention,
                                        struct passing *passing)
{
    struct shape shape = shape_of_scalar(false);
    struct place pointer = convention->pass(passing, &shape);
    return place_at(place_read(&pointer, 0, WORD_SIZE));
}

#endif
