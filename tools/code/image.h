/* The sections of a linked file, by address. The file may be hostile. */
#ifndef TOOLS_CODE_IMAGE_H
#define TOOLS_CODE_IMAGE_H

#include "tools/base/text.h"

#include <libelf.h>

struct section {
    uint64_t start, end;
    const char *bytes;
    const char *name;
    uint64_t flags;
    uint32_t type;
    Elf_Scn *elf_section;
};

struct image {
    Elf *elf;
    uint16_t machine;
    bool has_fixed_address;
    struct section *sections; /* Those that are loaded from the file, by address. */
    size_t section_count;
    uint64_t code_start, code_end; /* All executable sections lie between. */
};

/* For a file that sled_map_read() has accepted. Returns NULL, or what is wrong with it. Call
 * image_close() either way. */
const char *image_open(struct image *image, Elf *elf);
void image_close(struct image *image);

/* Each returns NULL if there is none. */
const struct section *image_section_at(const struct image *image, uint64_t address);
const struct section *image_section_named(const struct image *image, const char *name);

/* The bytes from an address to the end of its section; none outside one. */
struct bytes image_bytes(const struct image *image, uint64_t address);

/* The same, for executable sections only. */
struct bytes image_code(const struct image *image, uint64_t address);

#endif
