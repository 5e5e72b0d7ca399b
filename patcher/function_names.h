/* Names a sled map's functions after the symbols at their addresses. */
#ifndef PATCHER_FUNCTION_NAMES_H
#define PATCHER_FUNCTION_NAMES_H

#include "patcher/sled_map.h"

/* What several symbols at one address mean, which depends on the tools that made the file. */
enum folding {
    FOLDING_NEVER,  /* They are aliases. */
    FOLDING_LISTED, /* Equal functions may have become one, and `folded` counts them. */
    FOLDING_HIDDEN, /* They may have, and only the symbols tell. */
};

/* A map's functions by address, in an open-addressed table. */
struct function_index {
    uint32_t *slots; /* Indexes plus 1. NULL without memory; release with free(). */
    size_t mask;
};

struct function_index function_index_new(size_t most_functions);

/* Neighbouring functions get neighbouring slots, which spares cache misses. */
static inline size_t function_index_start(struct function_index index, uint64_t address)
{
    return ((address >> 4) + (address >> 10) * 0x9e3779b1) & index.mask;
}

/* The slot of the function at this address, or the free one where it belongs. */
static inline uint32_t *function_slot(struct function_index index, const struct sled_map *map,
                                      uint64_t address)
{
    size_t at = function_index_start(index, address);
    while (index.slots[at &= index.mask] && map->functions[index.slots[at] - 1].address != address)
        at++;
    return &index.slots[at];
}

/* As C++ or Rust do it. */
static inline bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Sets each function's name and size. `index` holds the first function at each address, and
 * `symbols` may be NULL. False without memory. */
bool function_names_read(struct sled_map *map, struct function_index index, Elf *elf,
                         Elf_Scn *symbols, enum folding folding);

#endif
