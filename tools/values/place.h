/* Where the bytes of a value are, at a function's entry or exit. All zero is nowhere. */
#ifndef TOOLS_VALUES_PLACE_H
#define TOOLS_VALUES_PLACE_H

#include "fdr/protocol/recipes.h"

enum { PLACE_PIECES_MAX = 4 };

struct place {
    struct piece {
        uint64_t offset, size;
        bool is_in_memory; /* Then the fetch gives its address, and otherwise its bytes. */
        struct fetch fetch;
    } pieces[PLACE_PIECES_MAX];
    size_t piece_count;
    uint64_t offset; /* Of the value, if it is a part of what the pieces make up. */
};

static inline struct fetch fetch_from(enum fetch_source source, unsigned number, uint64_t addend)
{
    return (struct fetch){
        .source = (uint8_t)source, .number = (uint8_t)number, .bits = 64, .addend = addend};
}

/* A piece for which there is no room stays unknown. */
void place_add(struct place *place, struct piece piece);

struct place place_of_word(struct fetch word);
struct place place_at(struct fetch address);

/* The way to `size` bytes, at most 8, from this offset in the value. */
struct fetch place_read(const struct place *place, uint64_t offset, uint64_t size);

/* The way to the value's address, if it is in memory. */
struct fetch place_address(const struct place *place);

#endif
