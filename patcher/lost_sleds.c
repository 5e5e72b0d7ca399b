#include "patcher/lost_sleds.h"

#include <gelf.h>
#include <string.h>
#include <sys/param.h>

const char lost_sleds_packed[] = "UPX has packed it, which hides its sled map; undo that with "
                                 "`upx -d`";

static bool has_sections(Elf *elf)
{
    size_t count = 0;
    return elf_getshdrnum(elf, &count) == 0 && count > 1;
}

bool lost_sleds_is_packed(Elf *elf)
{
    enum { MARK_WITHIN = 1024 };
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    return file && !has_sections(elf) && memmem(file, MIN(size, MARK_WITHIN), "UPX!", 4);
}

static bool holds_sled(struct sled_bytes sled, Elf *elf, uint64_t offset, uint64_t size)
{
    size_t file_size = 0;
    const char *file = elf_rawfile(elf, &file_size);
    return file && offset <= file_size && size <= file_size - offset &&
           memmem(file + offset, size, sled.start, sled.size);
}

static bool sections_hold_sled(struct sled_bytes sled, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            header.sh_flags & SHF_EXECINSTR &&
            holds_sled(sled, elf, header.sh_offset, header.sh_size))
            return true;
    return false;
}

static bool segments_hold_sled(struct sled_bytes sled, Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            holds_sled(sled, elf, segment.p_offset, segment.p_filesz))
            return true;
    return false;
}

static bool is_program(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_type == ET_EXEC;
}

const char *lost_sleds_cause(struct sled_bytes sled, Elf *elf, struct makers makers)
{
    if (lost_sleds_is_packed(elf))
        return lost_sleds_packed;
    if (!has_sections(elf))
        return segments_hold_sled(sled, elf)
                   ? "it has sleds, but not the section headers that lead to their map, as after "
                     "sstrip or `strip --strip-sections`; a plain strip keeps them"
                   : NULL;
    bool is_likely = makers.links_luge || (makers.is_gold && is_program(elf));
    if (!is_likely || !sections_hold_sled(sled, elf))
        return NULL;
    return makers.is_gold ? "it has sleds but no xray_instr_map section, which gold's "
                            "--gc-sections drops; link it with `luge cc`"
                          : "it has sleds but no xray_instr_map section; keep that in strip, "
                            "objcopy and the linker script";
}
