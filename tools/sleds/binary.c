#include "tools/sleds/binary.h"

#include "tools/base/array.h"
#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

static void read_segments(struct binary *binary)
{
    size_t file_size = 0, count = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(binary->elf, &file_size);
    elf_getphdrnum(binary->elf, &count);
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(binary->elf, (int)i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_offset <= file_size &&
            segment.p_filesz <= file_size - segment.p_offset)
            ARRAY_ADD(binary->segments, binary->segment_count) = (struct code_range){
                segment.p_vaddr, segment.p_vaddr + segment.p_filesz, file + segment.p_offset, NULL};
}

static int compare_ranges(const void *a, const void *b)
{
    const struct code_range *left = a, *right = b;
    return left->start != right->start ? ORDER(left->start, right->start)
                                       : ORDER(left->end, right->end);
}

static void read_cold_parts(struct binary *binary, Elf_Data *symbols, size_t strings)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(binary->elf, strings, symbol.st_name);
        if (name && (strstr(name, ".cold") || strstr(name, ".__part.")))
            ARRAY_ADD(binary->cold_parts, binary->cold_part_count) =
                (struct code_range){symbol.st_value, symbol.st_value + symbol.st_size, NULL, name};
    }
    if (binary->cold_parts)
        qsort(binary->cold_parts, binary->cold_part_count, sizeof *binary->cold_parts,
              compare_ranges);
}

static void read_sections(struct binary *binary)
{
    size_t strings = 0;
    elf_getshdrstrndx(binary->elf, &strings);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        GElf_Shdr header;
        const char *name;
        if (!gelf_getshdr(section, &header) ||
            !(name = elf_strptr(binary->elf, strings, header.sh_name)))
            continue;
        const Elf_Data *data;
        if (header.sh_type == SHT_SYMTAB) {
            binary->has_symbols = true;
            read_cold_parts(binary, elf_getdata(section, NULL), header.sh_link);
        } else if (strcmp(name, UNTRACED_SECTION) == 0 && (data = elf_rawdata(section, NULL)) &&
                   data->d_buf) {
            binary->untraced = (struct bytes){data->d_buf, data->d_size};
        }
    }
}

void binary_open(struct binary *binary, const char *path)
{
    *binary = (struct binary){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        fail(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
    elf_version(EV_CURRENT);
    binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *failure = sled_map_read(&binary->map, binary->elf);
    if (failure)
        fail(EXIT_FAILURE, "cannot list the sleds of %s: %s", path, failure);
    read_segments(binary);
    read_sections(binary);
    close(fd);
    binary->decoder = decoder_new(binary->map.machine);
}

void binary_close(struct binary *binary)
{
    decoder_free(binary->decoder);
    free(binary->segments);
    free(binary->cold_parts);
    sled_map_free(&binary->map);
    elf_end(binary->elf);
}

struct bytes binary_code(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct code_range *segment = &binary->segments[i];
        if (segment->start <= address && address < segment->end)
            return (struct bytes){(const char *)segment->bytes + (address - segment->start),
                                  segment->end - address};
    }
    return (struct bytes){0};
}

struct sled_site binary_site(const struct binary *binary, const struct sled *sled)
{
    struct bytes code = binary_code(binary, sled->address);
    return (struct sled_site){sled->kind, sled->address, (const uint8_t *)code.start, code.size,
                              false};
}

const struct code_range *binary_cold_part(const struct binary *binary, uint64_t address,
                                          const char *function)
{
    size_t low = 0, high = binary->cold_part_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (binary->cold_parts[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* A part of unreachable code is empty, and starts where another function's does. */
    for (size_t i = low; i && address <= binary->cold_parts[i - 1].end; i--) {
        const char *name = binary->cold_parts[i - 1].name;
        if (strncmp(name, function, strlen(function)) == 0 &&
            strstr(name, ".cold") == name + strlen(function))
            return &binary->cold_parts[i - 1];
    }
    return low && address <= binary->cold_parts[low - 1].end ? &binary->cold_parts[low - 1] : NULL;
}
