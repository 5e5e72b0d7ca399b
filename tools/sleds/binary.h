/* A linked file's sleds and the code around them. */
#ifndef TOOLS_SLEDS_BINARY_H
#define TOOLS_SLEDS_BINARY_H

#include "patcher/arch.h"
#include "tools/code/decoder.h"

struct code_range {
    uint64_t start, end;
    const uint8_t *bytes; /* For a segment. */
    const char *name;     /* For a cold part. */
};

struct binary {
    Elf *elf;
    struct sled_map map;
    struct decoder *decoder;
    struct code_range *segments, *cold_parts;
    size_t segment_count, cold_part_count;
    bool has_symbols;      /* A full symbol table, which says where each function lies. */
    struct bytes untraced; /* Zero-terminated notes from `luge cc`, each "NAME: REASON". */
};

/* Ends the process with a message if the file is no program or shared library for our CPUs. */
void binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

/* The bytes from an address to the end of its executable segment; none outside one. */
struct bytes binary_code(const struct binary *binary, uint64_t address);

struct sled_site binary_site(const struct binary *binary, const struct sled *sled);

/* The part that the compiler split off a function, as NAME.cold or NAME.__part.N, and that holds or
 * ends at `address`. Of several, `function`'s own. */
const struct code_range *binary_cold_part(const struct binary *binary, uint64_t address,
                                          const char *function);

#endif
