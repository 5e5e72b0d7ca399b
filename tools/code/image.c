#include "tools/code/image.h"

#include "fdr/base/search.h"
#include "tools/base/array.h"

#include <gelf.h>
#include <stdlib.h>
#include <sys/param.h>

#define ADDRESS_LIMIT (1ULL << 47)
#define SIZE_LIMIT (8ULL << 30)
#define CODE_SPAN_LIMIT (1ULL << 31)

static int compare_sections(const void *a, const void *b)
{
    return ORDER(((const struct section *)a)->start, ((const struct section *)b)->start);
}

static const char outside[] = "it is damaged: a section lies outside the file";

static const char *read_sections(struct image *image)
{
    uint64_t total = 0;
    for (struct section *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if ((total += section->end - section->start) > SIZE_LIMIT)
            return "it loads more than 8 GiB";
        const Elf_Data *data = elf_rawdata(section->elf_section, NULL);
        if (!data || !data->d_buf || data->d_size != section->end - section->start)
            return outside;
        section->bytes = data->d_buf;
    }
    return NULL;
}

const char *image_open(struct image *image, Elf *elf)
{
    GElf_Ehdr file_header = {0};
    gelf_getehdr(elf, &file_header);
    *image = (struct image){.elf = elf,
                            .machine = file_header.e_machine,
                            .has_fixed_address = file_header.e_type == ET_EXEC,
                            .code_start = UINT64_MAX};
    size_t strings = 0;
    elf_getshdrstrndx(elf, &strings);
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));) {
        GElf_Shdr copy;
        const GElf_Shdr *header = gelf_getshdr(each, &copy);
        if (!header || !(header->sh_flags & SHF_ALLOC) || header->sh_type == SHT_NOBITS ||
            !header->sh_size)
            continue;
        if (header->sh_addr > ADDRESS_LIMIT || header->sh_size > ADDRESS_LIMIT)
            return outside;
        const char *name = elf_strptr(elf, strings, header->sh_name);
        struct section section = {.start = header->sh_addr,
                                  .end = header->sh_addr + header->sh_size,
                                  .name = name ? name : "",
                                  .flags = header->sh_flags,
                                  .type = header->sh_type,
                                  .elf_section = each};
        ARRAY_ADD(image->sections, image->section_count) = section;
        if (section.flags & SHF_EXECINSTR) {
            image->code_start = MIN(image->code_start, section.start);
            image->code_end = MAX(image->code_end, section.end);
        }
    }
    if (!image->code_end)
        return "it has no section with code";
    if (image->code_end - image->code_start > CODE_SPAN_LIMIT)
        return "its code spans more than 2 GiB";
    qsort(image->sections, image->section_count, sizeof *image->sections, compare_sections);
    for (size_t i = 1; i < image->section_count; i++)
        if (image->sections[i].start < image->sections[i - 1].end)
            return "it is damaged: two sections overlap";
    return read_sections(image);
}

void image_close(struct image *image)
{
    free(image->sections);
    *image = (struct image){0};
}

const struct section *image_section_at(const struct image *image, uint64_t address)
{
    size_t low = COUNT_BEFORE(i, image->section_count, image->sections[i].end <= address);
    return low < image->section_count && image->sections[low].start <= address
               ? &image->sections[low]
               : NULL;
}

const struct section *image_section_named(const struct image *image, const char *name)
{
    for (size_t i = 0; i < image->section_count; i++)
        if (strcmp(image->sections[i].name, name) == 0)
            return &image->sections[i];
    return NULL;
}

static struct bytes bytes_with(const struct image *image, uint64_t address, uint64_t flag)
{
    const struct section *section = image_section_at(image, address);
    if (!section || !(section->flags & flag))
        return (struct bytes){0};
    return (struct bytes){section->bytes + (address - section->start), section->end - address};
}

struct bytes image_bytes(const struct image *image, uint64_t address)
{
    return bytes_with(image, address, SHF_ALLOC);
}

struct bytes image_code(const struct image *image, uint64_t address)
{
    return bytes_with(image, address, SHF_EXECINSTR);
}
