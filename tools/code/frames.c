#include "tools/code/frames.h"

#include "patcher/unwind/dwarf_reader.h"
#include "tools/base/array.h"

#include <elfutils/libdw.h>

static const char damaged[] = "it is damaged: its .eh_frame section cannot be read";

struct table {
    const struct image *image;
    const struct section *section;
    Elf_Data data;
    /* The CIE that was read last. */
    Dwarf_Off common_offset;
    struct frame_entry common;
    uint8_t address_encoding, table_encoding;
    bool has_data;
};

static bool read_entry(struct table *table, Dwarf_Off offset, Dwarf_Off *next,
                       Dwarf_CFI_Entry *entry, bool *is_end)
{
    static const unsigned char kind[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    int result = dwarf_next_cfi(kind, &table->data, true, offset, next, entry);
    *is_end = result == 1;
    return !result;
}

static struct dwarf_reader reader_of(const struct table *table, const uint8_t *start,
                                     const uint8_t *end)
{
    const char *bytes = (const char *)start;
    return (struct dwarf_reader){{bytes, start < end ? (size_t)(end - start) : 0},
                                 table->section->start + (uint64_t)(bytes - table->section->bytes),
                                 false};
}

static bool read_common(struct table *table, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    bool is_end;
    if (offset == table->common_offset)
        return true;
    if (offset >= table->data.d_size || !read_entry(table, offset, &next, &entry, &is_end) ||
        !dwarf_cfi_cie_p(&entry))
        return false;
    const Dwarf_CIE *cie = &entry.cie;
    table->common_offset = offset;
    table->common = (struct frame_entry){
        .initial = reader_of(table, cie->initial_instructions, cie->initial_instructions_end).left,
        .code_factor = (int16_t)cie->code_alignment_factor,
        .data_factor = (int16_t)cie->data_alignment_factor,
        .is_unusual = cie->return_address_register != rules_return_column(table->image->machine),
    };
    table->address_encoding = DW_EH_PE_absptr;
    table->table_encoding = DW_EH_PE_omit;
    if (!(table->has_data = cie->augmentation[0] == 'z'))
        return !cie->augmentation[0];
    struct dwarf_reader data = reader_of(table, cie->augmentation_data, cie->initial_instructions);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            table->address_encoding = (uint8_t)dwarf_fixed(&data, 1);
        else if (*letter == 'L')
            table->table_encoding = (uint8_t)dwarf_fixed(&data, 1);
        else if (*letter == 'P')
            dwarf_pointer(&data, (uint8_t)dwarf_fixed(&data, 1));
        else
            table->common.is_unusual = true;
    }
    return !data.failed;
}

static bool add_entry(struct frames *frames, struct table *table, const Dwarf_FDE *fde)
{
    if (!read_common(table, fde->CIE_pointer))
        return false;
    struct frame_entry entry = table->common;
    struct dwarf_reader reader = reader_of(table, fde->start, fde->end);
    entry.start = dwarf_pointer(&reader, table->address_encoding);
    uint64_t size = dwarf_pointer(&reader, table->address_encoding & 7);
    entry.end = entry.start + size;
    if (table->has_data) {
        uint64_t data_size = dwarf_leb128(&reader, false);
        struct dwarf_reader data = reader;
        if (table->table_encoding != DW_EH_PE_omit)
            entry.exception_table = dwarf_pointer(&data, table->table_encoding);
        dwarf_take(&reader, data_size);
    }
    entry.program = reader.left;
    /* Linkers leave entries behind for code that they have dropped. */
    if (size && size <= image_code(table->image, entry.start).size)
        ARRAY_ADD(frames->entries, frames->count) = entry;
    return !reader.failed;
}

const char *frames_read(struct frames *frames, const struct image *image)
{
    *frames = (struct frames){0};
    const struct section *section = image_section_named(image, ".eh_frame");
    if (!section)
        return "it has no .eh_frame section, which says where its functions lie";
    struct table table = {.image = image,
                          .section = section,
                          .data = {.d_buf = (void *)section->bytes,
                                   .d_type = ELF_T_BYTE,
                                   .d_size = section->end - section->start},
                          .common_offset = (Dwarf_Off)-1};
    Dwarf_CFI_Entry entry;
    bool is_end;
    for (Dwarf_Off at = 0, next; read_entry(&table, at, &next, &entry, &is_end); at = next)
        if (next <= at || (!dwarf_cfi_cie_p(&entry) && !add_entry(frames, &table, &entry.fde)))
            return damaged;
    return is_end ? NULL : damaged;
}

bool frames_for_each_landing(const struct frame_entry *entry, const struct image *image,
                             void (*visit)(void *context, struct landing), void *context)
{
    if (!entry->exception_table)
        return true;
    struct dwarf_reader reader = {image_bytes(image, entry->exception_table),
                                  entry->exception_table, false};
    uint8_t encoding = (uint8_t)dwarf_fixed(&reader, 1);
    uint64_t base = encoding == DW_EH_PE_omit ? entry->start : dwarf_pointer(&reader, encoding);
    if (dwarf_fixed(&reader, 1) != DW_EH_PE_omit)
        dwarf_leb128(&reader, false); /* Where the types are. */
    encoding = (uint8_t)dwarf_fixed(&reader, 1);
    uint64_t size = dwarf_leb128(&reader, false), previous_end = entry->start;
    if (size > reader.left.size)
        return false;
    for (reader.left.size = size; reader.left.size;) {
        struct landing landing = {.start = entry->start + dwarf_pointer(&reader, encoding)};
        landing.end = landing.start + dwarf_pointer(&reader, encoding);
        uint64_t pad = dwarf_pointer(&reader, encoding);
        dwarf_leb128(&reader, false); /* The action. */
        if (landing.start < previous_end || landing.end < landing.start || landing.end > entry->end)
            return false;
        previous_end = landing.end;
        landing.pad = base + pad;
        if (pad)
            visit(context, landing);
    }
    return !reader.failed;
}
