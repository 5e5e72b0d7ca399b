#include "tools/values/place.h"

void place_add(struct place *place, struct piece piece)
{
    if (place->piece_count < PLACE_PIECES_MAX)
        place->pieces[place->piece_count++] = piece;
}

struct place place_of_word(struct fetch word)
{
    return (struct place){{{0, sizeof(uint64_t), false, word}}, 1, 0};
}

struct place place_at(struct fetch address)
{
    return (struct place){{{0, UINT64_MAX, true, address}}, 1, 0};
}

static struct fetch nowhere(void)
{
    return fetch_from(FETCH_NOTHING, 0, 0);
}

static struct fetch load(struct fetch address, uint64_t offset, uint64_t size)
{
    int64_t distance = (int64_t)(address.addend + offset);
    if (address.source == FETCH_CONSTANT && !address.loads)
        return nowhere(); /* DWARF's addresses are those of link time. */
    if (address.loads == FETCH_LOADS_MAX || address.shift || address.bits != 64 ||
        (int32_t)distance != distance)
        return nowhere();
    address.offsets[address.loads++] = (int32_t)distance;
    address.last_size = (uint8_t)size;
    address.addend = 0;
    return address;
}

static struct fetch part_of_word(struct fetch word, uint64_t offset, uint64_t size)
{
    if (offset + size > sizeof(uint64_t))
        return nowhere();
    if (word.source == FETCH_CONSTANT)
        word.addend >>= 8 * offset;
    else if (offset && word.addend)
        return nowhere();
    else
        word.shift = (uint8_t)(8 * offset);
    return word;
}

struct fetch place_read(const struct place *place, uint64_t offset, uint64_t size)
{
    struct fetch found = nowhere();
    offset += place->offset;
    if (!size || size > sizeof(uint64_t))
        return found;
    for (size_t i = 0; i < place->piece_count; i++) {
        const struct piece *piece = &place->pieces[i];
        uint64_t within = offset - piece->offset;
        /* Memory without an end may be indexed from below zero. */
        if (piece->size == UINT64_MAX || (within < piece->size && size <= piece->size - within))
            found = piece->is_in_memory ? load(piece->fetch, within, size)
                                        : part_of_word(piece->fetch, within, size);
    }
    found.bits = (uint8_t)(8 * size);
    return found;
}

struct fetch place_address(const struct place *place)
{
    struct fetch address = place->pieces->fetch;
    address.addend += place->offset;
    return place->piece_count == 1 && place->pieces->is_in_memory ? address : nowhere();
}
