/* Reads the numbers and pointers of unwind and exception tables. A read past the end gives 0 and
 * sets `failed`. */
#ifndef PATCHER_UNWIND_DWARF_READER_H
#define PATCHER_UNWIND_DWARF_READER_H

#include "fdr/base/bytes.h"

#include <dwarf.h>
#include <stdint.h>

struct dwarf_reader {
    struct bytes left;
    uint64_t address; /* Of what is left. */
    bool failed;
};

static inline const char *dwarf_take(struct dwarf_reader *reader, uint64_t size)
{
    const char *start = reader->left.start;
    if (size > reader->left.size) {
        reader->left.size = 0;
        reader->failed = true;
        return NULL;
    }
    reader->left = (struct bytes){size ? start + size : start, reader->left.size - size};
    reader->address += size;
    return start;
}

static inline uint64_t dwarf_fixed(struct dwarf_reader *reader, size_t size)
{
    uint64_t number = 0;
    const char *bytes = dwarf_take(reader, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static inline uint64_t dwarf_leb128(struct dwarf_reader *reader, bool is_signed)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint64_t byte = dwarf_fixed(reader, 1);
        number |= (byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
    }
    reader->failed = true;
    return 0;
}

/* By a DW_EH_PE encoding. An indirect pointer is not followed. */
static inline uint64_t dwarf_pointer(struct dwarf_reader *reader, uint8_t encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? reader->address : 0, number;
    bool is_signed = encoding & DW_EH_PE_signed;
    reader->failed |= (encoding & 0x70) > DW_EH_PE_pcrel;
    switch (encoding & 7) {
    case DW_EH_PE_uleb128:
        number = dwarf_leb128(reader, is_signed);
        break;
    case DW_EH_PE_udata2:
        number = dwarf_fixed(reader, 2);
        number = is_signed ? (uint64_t)(int16_t)number : number;
        break;
    case DW_EH_PE_udata4:
        number = dwarf_fixed(reader, 4);
        number = is_signed ? (uint64_t)(int32_t)number : number;
        break;
    default:
        number = dwarf_fixed(reader, 8);
    }
    return number ? base + number : 0;
}

#endif
