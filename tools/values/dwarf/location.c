#include "tools/values/dwarf/location.h"

struct site {
    const struct convention *convention;
    Dwarf_Attribute *attribute;
    bool has_frame; /* The function's frame base is its caller's stack pointer. */
};

static bool is_register(const Dwarf_Op *operation, uint64_t *number)
{
    *number =
        operation->atom == DW_OP_regx ? operation->number : operation->atom - (uint64_t)DW_OP_reg0;
    return operation->atom == DW_OP_regx || *number <= DW_OP_reg31 - DW_OP_reg0;
}

/* What an operation pushes by itself. */
static struct fetch pushed_by(struct site site, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    struct fetch fetch = fetch_from(FETCH_NOTHING, 0, 0);
    Dwarf_Attribute inner;
    Dwarf_Op *operations;
    size_t count;
    uint64_t number;
    if (DW_OP_lit0 <= atom && atom <= DW_OP_lit31)
        return fetch_from(FETCH_CONSTANT, 0, atom - DW_OP_lit0);
    if (DW_OP_const1u <= atom && atom <= DW_OP_consts)
        return fetch_from(FETCH_CONSTANT, 0, operation->number);
    if (atom == DW_OP_fbreg && site.has_frame && (int64_t)operation->number >= 0)
        return fetch_from(FETCH_FRAME, 0, operation->number);
    if (DW_OP_breg0 <= atom && atom <= DW_OP_breg31) {
        fetch = site.convention->dwarf_register(atom - DW_OP_breg0);
        fetch.addend = operation->number;
    } else if ((atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value) &&
               !dwarf_getlocation_attr(site.attribute, operation, &inner) &&
               !dwarf_getlocation(&inner, &operations, &count) && count == 1 &&
               is_register(operations, &number)) {
        fetch = site.convention->dwarf_register(number);
    }
    return fetch;
}

static struct piece read_piece(struct site site, const Dwarf_Op *operations, size_t count)
{
    uint64_t number;
    struct piece piece = {0};
    if (count == 1 && is_register(operations, &number)) {
        piece.fetch = site.convention->dwarf_register(number);
    } else if (count == 1 || (count == 2 && operations[1].atom == DW_OP_stack_value)) {
        piece.fetch = pushed_by(site, operations);
        piece.is_in_memory = count == 1;
    } else if (count == 2 && operations[1].atom == DW_OP_deref) {
        struct place pointer = place_at(pushed_by(site, operations));
        piece.fetch = place_read(&pointer, 0, WORD_SIZE);
        piece.is_in_memory = true;
    }
    return piece;
}

static struct place read_expression(struct site site, const Dwarf_Op *operations, size_t count)
{
    struct place place = {0};
    uint64_t offset = 0;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && operations[end].atom != DW_OP_piece; end++)
            if (operations[end].atom == DW_OP_bit_piece)
                return place;
        struct piece piece = read_piece(site, operations + start, end - start);
        piece.offset = offset;
        piece.size = end < count ? operations[end].number : UINT64_MAX;
        offset += piece.size;
        if (piece.fetch.source != FETCH_NOTHING)
            place_add(&place, piece);
    }
    return place;
}

static struct place read_constant(Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number = 0;
    if (!dwarf_formblock(attribute, &block) && block.length <= sizeof number)
        memcpy(&number, block.data, block.length);
    else if (dwarf_formudata(attribute, &number))
        return (struct place){0};
    return place_of_word(fetch_from(FETCH_CONSTANT, 0, number));
}

static bool frame_base_is_callers(Dwarf_Die function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    return dwarf_attr(&function, DW_AT_frame_base, &attribute) &&
           !dwarf_getlocation(&attribute, &operations, &count) && count == 1 &&
           operations->atom == DW_OP_call_frame_cfa;
}

struct place location_at_entry(const struct convention *convention, Dwarf_Die function,
                               Dwarf_Die parameter, struct entry entry)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr(&parameter, DW_AT_const_value, &attribute))
        return read_constant(&attribute);
    struct site site = {convention, dwarf_attr(&parameter, DW_AT_location, &attribute),
                        frame_base_is_callers(function)};
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    /* The first range counts even if it is empty: the next holds what was assigned at once. */
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(site.attribute, at, &base, &start, &end,
                                                    &operations, &count)) > 0;)
        if (start <= entry.body && (start >= entry.start || entry.start < end))
            return read_expression(site, operations, count);
    return (struct place){0};
}
