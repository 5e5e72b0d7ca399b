/* ELF files at paths that came from a log or from another process, and so may name anything. */
#ifndef TOOLS_NAMES_ELF_FILE_H
#define TOOLS_NAMES_ELF_FILE_H

#include "tools/base/text.h"

#include <libelf.h>

struct elf_file {
    Elf *elf; /* NULL if it is not open. */
    int fd;   /* -1 for an image in memory. */
};

/* Opens nothing but a regular file, and so never waits. It is read and not mapped, as a file that
 * shrinks under a mapping would kill us. */
__attribute__((format(printf, 1, 2))) struct elf_file elf_file_open(const char *path_format, ...);
void elf_file_close(struct elf_file *file);

/* The contents of the section with this name; none if there is no such section. */
struct bytes elf_file_section(const struct elf_file *file, const char *name);

/* The checksum that a debug link holds. */
uint32_t elf_file_crc(const struct elf_file *file);

#endif
