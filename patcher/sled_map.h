/* The sleds and functions that an ELF file lists in its xray_instr_map section. */
#ifndef PATCHER_SLED_MAP_H
#define PATCHER_SLED_MAP_H

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Holds the text "NAME: REASON" for each function that `luge cc` could not give sleds. */
#define UNTRACED_SECTION ".luge.untraced"

/* The values are the compiler's. */
enum sled_kind {
    SLED_ENTRY,
    SLED_EXIT,
    SLED_TAIL,
    SLED_ENTRY_WITH_ARGUMENT,
    SLED_CUSTOM_EVENT,
    SLED_TYPED_EVENT,
    SLED_KIND_COUNT,
};

/* As the section holds it. */
struct __attribute__((packed, may_alias)) map_entry {
    uint64_t sled;
    uint64_t function;
    uint8_t kind;
    uint8_t always_instrument;
    uint8_t version;
    uint8_t padding[13];
};

/* Addresses are link-time addresses. */
struct sled {
    uint64_t address;
    uint8_t kind; /* May be one that no compiler writes. */
    uint8_t always_instrument;
    uint8_t version;
};

struct sled_function {
    uint64_t address;
    uint32_t size; /* 0 without a symbol. */
    uint32_t name; /* An offset into sled_map.names. */
    uint32_t first_sled;
    uint32_t sled_count; /* 0 if it was folded into an earlier one, which has the sleds. */
    uint32_t folded;     /* How many more functions the map lists at this address. */
    bool shares_a_sled;  /* With a function at another address. */
};

/* Equal functions that were folded into one have one name: all of theirs, with this between. */
#define SLED_NAME_SEPARATOR " | "

enum { SLED_BUILD_ID_MAX = 64 };

struct sled_map {
    uint16_t machine;           /* EM_X86_64 or EM_AARCH64 */
    bool has_bti;               /* The loader guards its code with PROT_BTI where the CPU can. */
    bool has_clang14;           /* Whose event sleds are unsafe on x86-64. */
    bool has_patchable_entries; /* Some code was built with -fpatchable-function-entry. */
    const char *loss;           /* Why the map is empty, if the file was built with sleds. */
    uint64_t section_address;
    struct sled *sleds;
    uint32_t sled_count;
    struct sled_function *functions; /* In the map's order: llvm-xray's id is the index plus 1. */
    uint32_t function_count;
    char *names; /* Each function's raw name, in order, zero-terminated; empty without a symbol. */
    size_t names_size;
    uint8_t build_id[SLED_BUILD_ID_MAX];
    uint32_t build_id_size;
    /* Without a build id, a hash of the debug link or MiniDebugInfo, which tells what debug file
     * belongs to this build. Otherwise 0. */
    uint32_t debug_stamp;
};

/* Reads the map of an executable or shared library; a file without sleds gives an empty one. The
 * map owns its memory and outlives `elf`. Returns NULL, or the reason for failing. */
const char *sled_map_read(struct sled_map *map, Elf *elf);

/* The same, for a file by name. */
const char *sled_map_read_file(struct sled_map *map, const char *path);

/* Only the machine and the build id: a map with no functions, which needs no freeing. */
const char *sled_map_read_identity(struct sled_map *map, Elf *elf);

/* Gives a map that has only its functions' addresses the names and the build id in a debug file. */
const char *sled_map_read_symbols(struct sled_map *map, Elf *elf);

/* Whether both are of one build, as far as build ids, addresses and names tell. */
bool sled_map_is_same_build(const struct sled_map *a, const struct sled_map *b);

void sled_map_free(struct sled_map *map);

static inline const char *sled_map_name(const struct sled_map *map, uint32_t function)
{
    return map->names + map->functions[function].name;
}

/* The size of the first name in a function's. Moves `*names` to the next one, or sets it to NULL.
 */
static inline size_t sled_name_next(const char **names)
{
    const char *start = *names, *end = strstr(start, SLED_NAME_SEPARATOR);
    *names = end ? end + strlen(SLED_NAME_SEPARATOR) : NULL;
    return end ? (size_t)(end - start) : strlen(start);
}

#endif
