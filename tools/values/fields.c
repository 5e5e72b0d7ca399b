#include "tools/values/fields.h"

#include <stdlib.h>

enum { MEMBERS_SHOWN = 8, MEMBER_DEPTH = 2 };

static struct fetch read_number(const struct object *object, uint64_t size)
{
    if (!object->bit_size)
        return place_read(&object->place, 0, size);
    struct fetch fetch =
        place_read(&object->place, 0, (object->bit_offset + object->bit_size + 7) / 8);
    if (fetch.source == FETCH_CONSTANT)
        fetch.addend >>= object->bit_offset;
    else if (fetch.addend)
        fetch.source = FETCH_NOTHING;
    fetch.shift += (uint8_t)object->bit_offset;
    fetch.bits = (uint8_t)(object->bit_size < 64 ? object->bit_size : 64);
    return fetch;
}

static void add_constants(struct draft_field *field, Dwarf_Die type)
{
    FOR_EACH_CHILD(child, &type)
    {
        if (die_tag(child) != DW_TAG_enumerator || field->constant_count == UINT16_MAX)
            continue;
        uint64_t number = die_number(child, DW_AT_const_value, 0) &
                          UINT64_MAX >> (64 - field->capture.value.bits);
        text_add(&field->constants, &number, sizeof number);
        text_add(&field->constants, die_name(child), strlen(die_name(child)) + 1);
        field->constant_count++;
    }
}

static enum fdr_value_type type_of_number(const struct object *object)
{
    Dwarf_Die type = object->type;
    if (!type.addr)
        return object->is_float ? FDR_VALUE_FLOAT : FDR_VALUE_SIGNED;
    if (die_tag(type) == DW_TAG_enumeration_type && type_of(type).addr)
        type = type_of(type);
    switch (die_number(type, DW_AT_encoding, 0)) {
    case DW_ATE_boolean:
        return FDR_VALUE_BOOL;
    case DW_ATE_float:
        return FDR_VALUE_FLOAT;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return FDR_VALUE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return FDR_VALUE_UNSIGNED;
    default:
        return FDR_VALUE_HEX;
    }
}

static void make_number(struct draft_field *field, const struct object *object, char format,
                        unsigned bits)
{
    uint64_t size = object->type.addr ? type_size(object->type) : WORD_SIZE;
    struct fetch *value = &field->capture.value;
    *value = read_number(object, bits && bits / 8 < size ? bits / 8 : size);
    field->type = format == 'd' || format == 'i'   ? FDR_VALUE_SIGNED
                  : format == 'u'                  ? FDR_VALUE_UNSIGNED
                  : format == 'x' || format == 'p' ? FDR_VALUE_HEX
                  : format == 'f'                  ? FDR_VALUE_FLOAT
                                                   : type_of_number(object);
    if (die_number(object->type, DW_AT_encoding, 0) == DW_ATE_complex_float ||
        (field->type == FDR_VALUE_FLOAT && value->bits != 32 && value->bits != 64))
        value->source = FETCH_NOTHING;
    if (!format && die_tag(object->type) == DW_TAG_enumeration_type)
        add_constants(field, object->type);
}

static void make_string(struct draft_field *field, struct fetch address, int64_t room)
{
    /* A last member of length 0 or 1 goes on behind its struct. */
    field->type = FDR_VALUE_TEXT;
    field->capture =
        (struct capture){CAPTURE_STRING, 0, address,
                         fetch_from(FETCH_CONSTANT, 0, room > 1 ? (uint64_t)room : UINT64_MAX)};
}

static void make_bytes(struct draft_field *field, const struct object *object,
                       struct text_shape shape)
{
    field->type = FDR_VALUE_TEXT;
    field->capture =
        (struct capture){CAPTURE_BYTES, 0, place_read(&object->place, shape.pointer, WORD_SIZE),
                         place_read(&object->place, shape.length, WORD_SIZE)};
}

static bool is_array(const struct object *object)
{
    return die_tag(object->type) == DW_TAG_array_type;
}

/* False for a struct or an array that is not one value. */
static bool make_field(struct draft_field *field, struct object object, char format, unsigned bits)
{
    struct text_shape shape = {0, WORD_SIZE};
    Dwarf_Die target = type_of(object.type);
    bool wants_text = !format || format == 's' || format == 'S';
    if (type_is_pointer(object.type) && wants_text && type_is_text(target, &shape)) {
        object = object_target(&object);
    } else if (type_is_reference(object.type) && format != 'p' && !type_is_struct(target)) {
        object = object_target(&object);
        target = type_of(object.type);
    }
    bool has_chars = format == 's' || (!format && type_is_char(target));
    if (wants_text && type_is_text(object.type, &shape)) {
        make_bytes(field, &object, shape);
    } else if (is_array(&object) && has_chars &&
               type_length(object.type, object.dimension + 1) < 0) {
        make_string(field, place_address(&object.place),
                    type_length(object.type, object.dimension));
    } else if (is_array(&object) || type_is_struct(object.type)) {
        field->type = FDR_VALUE_HEX;
        field->capture.value = place_address(&object.place);
        return format == 'p';
    } else if (format == 'S') {
        object = object_target(&object);
        make_bytes(field, &object, shape);
    } else if (has_chars && (format || type_is_pointer(object.type))) {
        make_string(field, place_read(&object.place, 0, WORD_SIZE), 0);
    } else {
        make_number(field, &object, format, bits);
    }
    return true;
}

/* A union does not say which of its members holds. Without members to show, its address stands. */
static void add_parts(struct draft *draft, const struct object *object, const char *name,
                      unsigned depth, size_t *room)
{
    struct draft_field field = {.name = name, .is_result = object->is_result};
    size_t count = 0;
    struct member *members = NULL;
    if (!make_field(&field, *object, 0, 0) && depth < MEMBER_DEPTH &&
        die_tag(object->type) != DW_TAG_union_type)
        members = type_members(object->type, &count);
    if (!count) {
        draft_add(draft, field);
        --*room;
    }
    for (size_t i = 0; i < count && *room; i++) {
        struct text longer = {0};
        struct object part = object_member(object, &members[i]);
        bool has_star = *name == '*' && name[1] != '*';
        text_format(&longer, "%s%s%s", name + has_star, has_star ? "->" : ".", members[i].name);
        add_parts(draft, &part, text_string(&longer), depth + 1, room);
        text_free(&longer);
    }
    free(members);
}

static void add_by_type(struct draft *draft, struct object object, const char *name)
{
    add_parts(draft, &object, name, 0, &(size_t){MEMBERS_SHOWN});
}

bool fields_add(struct draft *draft, const struct signature *signature,
                const struct expression *expression, struct text *why)
{
    struct object object;
    if (!object_find(signature, expression, &object, why))
        return false;
    struct draft_field field = {.name = expression->name, .is_result = object.is_result};
    if (!expression->format) {
        add_by_type(draft, object, expression->name);
    } else if (make_field(&field, object, expression->format, expression->bits)) {
        draft_add(draft, field);
    } else {
        text_format(why, "/%c does not suit a struct or an array; name one of its parts",
                    expression->format);
        return false;
    }
    return true;
}

static size_t count_named(const struct signature *signature, const char *name)
{
    size_t count = !strcmp(name, signature->result.name);
    for (size_t i = 0; i < signature->parameter_count; i++)
        count += !strcmp(signature->parameters[i].name, name);
    return count;
}

void fields_add_all(struct draft *draft, const struct signature *signature)
{
    if (signature->result.type.addr && type_size(type_completed(signature->result.type)))
        add_by_type(draft, object_of_parameter(signature, &signature->result), "retval");
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        struct text name = {0};
        /* Those of a parameter pack share one name. */
        if (*parameter->name && count_named(signature, parameter->name) == 1)
            text_put(&name, parameter->name);
        else
            text_format(&name, "arg%zu", i + 1);
        add_by_type(draft, object_of_parameter(signature, parameter), text_string(&name));
        text_free(&name);
    }
}
