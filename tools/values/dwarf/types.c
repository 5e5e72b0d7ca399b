#include "tools/values/dwarf/types.h"

#include "fdr/base/bytes.h"
#include "tools/base/array.h"
#include "tools/base/table.h"

#include <stdlib.h>
#include <string.h>

#define STRING_NAME "basic_string<char, std::char_traits<char>, std::allocator<char>"

enum { STRING_SIZE = 32 };

int die_tag(Dwarf_Die die)
{
    return die.addr ? dwarf_tag(&die) : 0;
}

const char *die_name(Dwarf_Die die)
{
    const char *name = die.addr ? dwarf_diename(&die) : NULL;
    return name ? name : "";
}

bool die_has_code(Dwarf_Die die)
{
    return die.addr && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges));
}

static Dwarf_Attribute *find_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute *result)
{
    return die.addr ? dwarf_attr_integrate(&die, name, result) : NULL;
}

uint64_t die_number(Dwarf_Die die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Word number;
    return dwarf_formudata(find_attribute(die, attribute, &(Dwarf_Attribute){0}), &number)
               ? otherwise
               : number;
}

bool die_flag(Dwarf_Die die, unsigned attribute)
{
    bool flag;
    return !dwarf_formflag(find_attribute(die, attribute, &(Dwarf_Attribute){0}), &flag) && flag;
}

static Dwarf_Die die_at(Dwarf_Die die, unsigned attribute)
{
    Dwarf_Die result;
    return dwarf_formref_die(find_attribute(die, attribute, &(Dwarf_Attribute){0}), &result)
               ? result
               : (Dwarf_Die){0};
}

Dwarf_Die type_of(Dwarf_Die die)
{
    Dwarf_Die type = die_at(die, DW_AT_type);
    if (!type.addr || dwarf_peel_type(&type, &type))
        return (Dwarf_Die){0};
    return dwarf_hasattr(&type, DW_AT_signature) ? die_at(type, DW_AT_signature) : type;
}

static bool is_declaration(Dwarf_Die die)
{
    return die.addr && dwarf_hasattr(&die, DW_AT_declaration);
}

/* The structs of one file, listed when the first is missed. */
static struct {
    Dwarf *dwarf;
    struct table places; /* From the hash of a qualified name, or of a declaration's address. */
    struct known_struct {
        Dwarf_Die definition;
        bool is_ambiguous, is_in_new_abi;
    } *items;
    size_t count;
} structs;

static uint64_t key_of_name(uint64_t scope, const char *name)
{
    return table_hash((uint64_t[]){scope, table_hash(name, strlen(name))}, 2 * sizeof scope);
}

static void note_struct(Dwarf_Die die, uint64_t key, bool is_in_new_abi)
{
    if (!table_get(&structs.places, key)) {
        ARRAY_ADD(structs.items, structs.count) = (struct known_struct){{0}, false, is_in_new_abi};
        table_set(&structs.places, key, (uint32_t)structs.count);
    }
    uint32_t place = table_get(&structs.places, key);
    struct known_struct *known = &structs.items[place - 1];
    if (is_declaration(die))
        table_set(&structs.places, (uintptr_t)die.addr, place);
    else if (!known->definition.addr)
        known->definition = die;
    else
        known->is_ambiguous |= type_size(die) != type_size(known->definition);
}

static void list_structs(Dwarf_Die parent, uint64_t scope, unsigned depth)
{
    FOR_EACH_CHILD(child, &parent)
    {
        if (!type_is_struct(child) && die_tag(child) != DW_TAG_namespace)
            continue;
        uint64_t key = key_of_name(scope, die_name(child));
        if (type_is_struct(child) && *die_name(child))
            note_struct(child, key, !strcmp(die_name(parent), "__cxx11"));
        if (depth < TYPE_DEPTH_MAX)
            list_structs(child, key, depth + 1);
    }
}

static void list_structs_in(Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die top, split;
    for (uint8_t kind; dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, &kind, &top, &split);)
        list_structs(kind == DW_UT_skeleton && split.addr ? split : top, 0, 0);
}

static struct known_struct find_struct(Dwarf_Die declaration)
{
    uint32_t place = table_get(&structs.places, (uintptr_t)declaration.addr);
    if (!place && structs.dwarf) {
        list_structs_in(structs.dwarf);
        list_structs_in(dwarf_getalt(structs.dwarf));
        structs.dwarf = NULL;
        place = table_get(&structs.places, (uintptr_t)declaration.addr);
    }
    return place ? structs.items[place - 1] : (struct known_struct){0};
}

void types_come_from(Dwarf *dwarf)
{
    table_free(&structs.places);
    structs.count = 0;
    structs.dwarf = dwarf;
    free(structs.items);
    structs.items = NULL;
}

Dwarf_Die type_completed(Dwarf_Die type)
{
    if (!type_is_struct(type) || !is_declaration(type))
        return type;
    struct known_struct known = find_struct(type);
    return known.definition.addr && !known.is_ambiguous ? known.definition : type;
}

/* clang leaves its definition to libstdc++. */
static bool is_declared_string(Dwarf_Die type)
{
    return is_declaration(type) && starts_with(die_name(type), STRING_NAME) &&
           find_struct(type).is_in_new_abi;
}

uint64_t type_size(Dwarf_Die type)
{
    Dwarf_Word size;
    if (type_is_pointer(type) || die_tag(type) == DW_TAG_unspecified_type)
        return sizeof(uint64_t);
    if (is_declared_string(type))
        return STRING_SIZE;
    return type.addr && !dwarf_aggregate_size(&type, &size) ? size : 0;
}

bool type_is_struct(Dwarf_Die type)
{
    int tag = die_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_is_reference(Dwarf_Die type)
{
    return die_tag(type) == DW_TAG_reference_type || die_tag(type) == DW_TAG_rvalue_reference_type;
}

bool type_is_pointer(Dwarf_Die type)
{
    return die_tag(type) == DW_TAG_pointer_type || type_is_reference(type);
}

bool type_is_char(Dwarf_Die type)
{
    return die_tag(type) == DW_TAG_base_type && type_size(type) == 1 &&
           (!strcmp(die_name(type), "char") || !strcmp(die_name(type), "char8_t"));
}

int64_t type_length(Dwarf_Die array, unsigned dimension)
{
    FOR_EACH_CHILD(child, &array)
    if (die_tag(child) == DW_TAG_subrange_type && !dimension--)
        return (int64_t)(uint32_t)die_number(child, DW_AT_count,
                                             die_number(child, DW_AT_upper_bound, UINT64_MAX) + 1);
    return -1;
}

/* False if it takes a computation, as for a virtual base. */
static bool find_offset(Dwarf_Die member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(&member, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *offset = operations->number;
    return true;
}

static struct member read_member(Dwarf_Die die, uint64_t offset)
{
    struct member member = {die_name(die),
                            type_of(die),
                            offset,
                            0,
                            (unsigned)die_number(die, DW_AT_bit_size, 0),
                            die_number(die, DW_AT_alignment, 0)};
    uint64_t bit = die_number(die, DW_AT_data_bit_offset, 0);
    /* Before DWARF 5, bits count from the top of the word that holds them. */
    if (dwarf_hasattr(&die, DW_AT_bit_offset))
        bit = 8 * die_number(die, DW_AT_byte_size, type_size(member.type)) -
              die_number(die, DW_AT_bit_offset, 0) - member.bit_size;
    member.offset += bit / 8;
    member.bit_offset = bit % 8;
    return member;
}

static bool is_part(Dwarf_Die child)
{
    return die_tag(child) == DW_TAG_inheritance ||
           (die_tag(child) == DW_TAG_member && !is_declaration(child));
}

static void add_members(Dwarf_Die type, uint64_t start, unsigned depth, struct member **members,
                        size_t *count)
{
    type = type_completed(type);
    if (!type_is_struct(type) || depth == TYPE_DEPTH_MAX)
        return;
    /* Its own come first, as they hide those of its bases. */
    for (int takes_named = 1; takes_named >= 0; takes_named--) {
        FOR_EACH_CHILD(child, &type)
        {
            uint64_t offset;
            if (!is_part(child) || (*die_name(child) != 0) != takes_named ||
                !find_offset(child, &offset))
                continue;
            if (takes_named)
                ARRAY_ADD(*members, *count) = read_member(child, start + offset);
            else
                add_members(type_of(child), start + offset, depth + 1, members, count);
        }
    }
}

struct member *type_members(Dwarf_Die type, size_t *count)
{
    struct member *members = NULL;
    *count = 0;
    add_members(type, 0, 0, &members, count);
    return members;
}

/* A destructor, or a constructor that copies or moves, with code of the programmer's. */
static bool copies_or_destroys(Dwarf_Die type, Dwarf_Die function)
{
    const char *name = die_name(function), *class = die_name(type);
    if (die_flag(function, DW_AT_artificial) || die_flag(function, DW_AT_deleted) ||
        die_number(function, DW_AT_defaulted, DW_DEFAULTED_no) == DW_DEFAULTED_in_class)
        return false;
    if (strlen(name) != strcspn(class, "<") || !starts_with(class, name))
        return *name == '~';
    FOR_EACH_CHILD(parameter, &function)
    if (die_tag(parameter) == DW_TAG_formal_parameter && !die_flag(parameter, DW_AT_artificial))
        return type_is_reference(type_of(parameter)) &&
               !strcmp(die_name(type_of(type_of(parameter))), class);
    return false;
}

static bool takes_code_to_copy(Dwarf_Die type, unsigned depth)
{
    if (die_tag(type) == DW_TAG_array_type)
        type = type_of(type);
    if (is_declared_string(type))
        return true;
    if (!type_is_struct(type = type_completed(type)) || depth == TYPE_DEPTH_MAX)
        return false;
    /* clang says so, and GCC does not. */
    if (dwarf_hasattr(&type, DW_AT_calling_convention))
        return die_number(type, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference;
    FOR_EACH_CHILD(child, &type)
    if (die_number(child, DW_AT_virtuality, 0) ||
        (die_tag(child) == DW_TAG_subprogram && copies_or_destroys(type, child)) ||
        (is_part(child) && takes_code_to_copy(type_of(child), depth + 1)))
        return true;
    return false;
}

bool type_is_passed_by_address(Dwarf_Die type)
{
    return takes_code_to_copy(type, 0);
}

/* Also within its members. A NULL `name` finds the first pointer. */
static bool find_inner(Dwarf_Die type, const char *name, unsigned depth, uint64_t *offset)
{
    size_t count;
    struct member *members = type_members(type, &count);
    bool found = false;
    for (size_t i = 0; !found && depth < TYPE_DEPTH_MAX && i < count; i++) {
        *offset = 0;
        found = (name ? !strcmp(members[i].name, name) : type_is_pointer(members[i].type)) ||
                find_inner(members[i].type, name, depth + 1, offset);
        *offset += members[i].offset;
    }
    free(members);
    return found;
}

bool type_is_text(Dwarf_Die type, struct text_shape *shape)
{
    /* A name that ends in a comma is the start of one. */
    static const struct {
        const char *name, *inner, *length;
    } kinds[] = {
        {"basic_string<char,", "_M_p", "_M_string_length"},
        {"basic_string_view<char,", "_M_str", "_M_len"},
        {"basic_string_view<char,", "__data_", "__size_"},
        {"basic_string_view<char,", "__data", "__size"},
        {"&str", "data_ptr", "length"},
        {"&mut str", "data_ptr", "length"},
        {"String", "vec", "len"},
    };
    const char *name = die_name(type);
    /* Where clang does define libstdc++'s string, it may still leave out the pointer's struct. */
    if (is_declared_string(type) || (starts_with(name, STRING_NAME) &&
                                     find_inner(type, "_M_string_length", 0, &shape->length))) {
        *shape = (struct text_shape){0, sizeof(uint64_t)};
        return true;
    }
    for (size_t i = 0; type_is_struct(type) && i < sizeof kinds / sizeof *kinds; i++)
        if ((strchr(kinds[i].name, ',') ? starts_with(name, kinds[i].name)
                                        : !strcmp(name, kinds[i].name)) &&
            find_inner(type, kinds[i].inner, 0, &shape->pointer) &&
            find_inner(type, NULL, 0, &shape->pointer) &&
            find_inner(type, kinds[i].length, 0, &shape->length))
            return true;
    return false;
}

Dwarf_Die type_owned(Dwarf_Die type)
{
    type = type_completed(type);
    if ((starts_with(die_name(type), "unique_ptr<") && type_size(type) == sizeof(uint64_t)) ||
        (starts_with(die_name(type), "shared_ptr<") && type_size(type) == 2 * sizeof(uint64_t)))
        FOR_EACH_CHILD(child, &type)
    if (die_tag(child) == DW_TAG_template_type_parameter)
        return type_of(child);
    return (Dwarf_Die){0};
}
