#include "tools/values/decode.h"

#include "tools/base/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct field {
    struct fdr_field head;
    const char *name;
    struct bytes constants;
};

struct layout {
    struct field *fields;
    size_t field_count;
};

/* These take from the front of `rest`, and return false if it is too short. */

static bool take(struct bytes *rest, void *to, size_t size)
{
    if (rest->size < size)
        return false;
    memcpy(to, rest->start, size);
    *rest = (struct bytes){rest->start + size, rest->size - size};
    return true;
}

static bool take_name(struct bytes *rest, const char **name)
{
    size_t size = strnlen(*name = rest->start, rest->size) + 1;
    if (rest->size < size)
        return false;
    *rest = (struct bytes){rest->start + size, rest->size - size};
    return true;
}

static bool take_text(struct bytes *rest, struct bytes *text)
{
    uint8_t size;
    if (!take(rest, &size, sizeof size) || rest->size < size)
        return false;
    *text = (struct bytes){rest->start, size};
    *rest = (struct bytes){rest->start + size, rest->size - size};
    return true;
}

static bool take_constant(struct bytes *rest, uint64_t *number, const char **name)
{
    return take(rest, number, sizeof *number) && take_name(rest, name);
}

static bool take_field(struct bytes *rest, struct field *field)
{
    if (!take(rest, &field->head, sizeof field->head) || !take_name(rest, &field->name) ||
        field->head.type >= FDR_VALUE_TYPES || !field->head.bits || field->head.bits > 64)
        return false;
    field->constants = *rest;
    for (unsigned i = 0; i < field->head.constant_count; i++)
        if (!take_constant(rest, &(uint64_t){0}, &(const char *){NULL}))
            return false;
    field->constants.size -= rest->size;
    return true;
}

bool layouts_add(struct layouts *layouts, struct bytes block)
{
    struct fdr_layout_block head;
    struct layout layout = {0};
    if (!take(&block, &head, sizeof head))
        return false;
    if (table_get(&layouts->by_key, head.key))
        return true;
    while (block.size) {
        struct field field;
        if (layout.field_count == FDR_FIELDS_MAX || !take_field(&block, &field)) {
            free(layout.fields);
            return false;
        }
        ARRAY_ADD(layout.fields, layout.field_count) = field;
    }
    ARRAY_ADD(layouts->items, layouts->count) = layout;
    table_set(&layouts->by_key, head.key, (uint32_t)layouts->count);
    return true;
}

void layouts_free(struct layouts *layouts)
{
    for (size_t i = 0; i < layouts->count; i++)
        free(layouts->items[i].fields);
    free(layouts->items);
    table_free(&layouts->by_key);
    *layouts = (struct layouts){0};
}

static struct bytes constant_named(struct bytes constants, uint64_t wanted)
{
    const char *name;
    for (uint64_t number; take_constant(&constants, &number, &name);)
        if (number == wanted)
            return bytes_of(name);
    return (struct bytes){0};
}

static void interpret_number(const struct field *field, struct value *value)
{
    unsigned spare_bits = 64U - field->head.bits;
    value->text = constant_named(field->constants, value->number);
    if (value->type == FDR_VALUE_SIGNED) {
        value->signed_number = (int64_t)(value->number << spare_bits) >> spare_bits;
    } else if (value->type == FDR_VALUE_FLOAT && spare_bits) {
        float single;
        memcpy(&single, &value->number, sizeof single);
        value->real = single;
    } else if (value->type == FDR_VALUE_ERRNO && strerrorname_np((int)value->number)) {
        value->text = bytes_of(strerrorname_np((int)value->number));
    }
}

static bool take_value(struct bytes *rest, const struct field *field, struct value *value)
{
    uint8_t state;
    if (!take(rest, &state, sizeof state) || state > FDR_VALUE_ABSENT)
        return false;
    *value = (struct value){.name = field->name, .type = field->head.type, .state = state};
    if (!value_is_known(value))
        return true;
    if (value->type >= FDR_VALUE_TEXT && !take_text(rest, &value->text))
        return false;
    if (value->type != FDR_VALUE_TEXT && !take(rest, &value->number, sizeof value->number))
        return false;
    if (value->type < FDR_VALUE_TEXT)
        interpret_number(field, value);
    return true;
}

size_t values_decode(const struct layouts *layouts, struct bytes payload, struct value *values,
                     size_t room)
{
    struct fdr_values_head head;
    uint32_t number =
        take(&payload, &head, sizeof head) ? table_get(&layouts->by_key, head.key) : 0;
    if (!number)
        return 0;
    const struct layout *layout = &layouts->items[number - 1];
    size_t count = 0;
    for (size_t i = head.first_field; i < layout->field_count && count < room &&
                                      take_value(&payload, &layout->fields[i], &values[count]);
         i++)
        count += values[count].state != FDR_VALUE_ABSENT;
    return count;
}

/* With the fewest digits that give the same number again. */
static void text_real(struct text *text, double real)
{
    enum { FLOAT_DIGITS = 9, DOUBLE_DIGITS = 17 };
    char digits[32];
    for (int count = 6; count <= DOUBLE_DIGITS; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, real);
        if (strtod(digits, NULL) == real || (count <= FLOAT_DIGITS && strtof(digits, NULL) == real))
            break;
    }
    text_put(text, digits);
}

static void text_number(struct text *text, const struct value *value)
{
    if (value->type == FDR_VALUE_FLOAT)
        text_real(text, value->real);
    else if (value->type == FDR_VALUE_BOOL)
        text_put(text, value->number ? "true" : "false");
    else if (value->type == FDR_VALUE_SIGNED)
        text_format(text, "%" PRId64, value->signed_number);
    else if (value->type == FDR_VALUE_HEX || value->type == FDR_VALUE_LOCK)
        text_format(text, "0x%" PRIx64, value->number);
    else
        text_format(text, "%" PRIu64, value->number);
}

static void add_raw(struct text *text, struct bytes bytes)
{
    text_add(text, bytes.start, bytes.size);
}

static void add_value(struct text *text, const struct value *value, const char *quote,
                      void (*add)(struct text *, struct bytes))
{
    static const char *const states[] = {[FDR_VALUE_NULL] = "<null>",
                                         [FDR_VALUE_UNREADABLE] = "<unreadable>",
                                         [FDR_VALUE_UNKNOWN] = "<unknown>"};
    if (!value_is_known(value)) {
        text_put(text, states[value->state]);
    } else if (value->type == FDR_VALUE_TEXT) {
        text_put(text, quote);
        add(text, value->text);
        text_put(text, quote);
        text_put(text, value->state == FDR_VALUE_CUT ? "..." : "");
    } else if (value->text.size) {
        add(text, value->text);
        if (value->type == FDR_VALUE_LOCK && value->number)
            text_format(text, "+0x%" PRIx64, value->number);
    } else {
        text_number(text, value);
    }
}

void text_value(struct text *text, const struct value *value)
{
    add_value(text, value, "\"", text_printable);
}

void text_value_raw(struct text *text, const struct value *value)
{
    add_value(text, value, "", add_raw);
}

bool value_is_number(const struct value *value)
{
    return value_is_known(value) && value->type < FDR_VALUE_TEXT && value->type != FDR_VALUE_HEX &&
           !value->text.size && (value->type != FDR_VALUE_FLOAT || isfinite(value->real));
}

void text_value_json(struct text *text, const struct value *value)
{
    if (value_is_number(value)) {
        text_number(text, value);
    } else if (value->type == FDR_VALUE_TEXT && value->state == FDR_VALUE_WHOLE) {
        text_json(text, value->text);
    } else {
        struct text raw = {0};
        text_value_raw(&raw, value);
        text_json(text, (struct bytes){raw.start, raw.size});
        text_free(&raw);
    }
}
