#include "tools/values/draft.h"

#include <stdlib.h>

static void free_field(struct draft_field *field)
{
    free((char *)field->name);
    text_free(&field->constants);
}

void draft_add(struct draft *draft, struct draft_field field)
{
    size_t at = 0;
    while (at < draft->field_count && strcmp(draft->fields[at].name, field.name) != 0)
        at++;
    field.name = bytes_copy(bytes_of(field.name));
    if (at == FDR_FIELDS_MAX) {
        if (!draft->complaint.size)
            text_format(&draft->complaint,
                        "a call can have %d values, so %s is left out; name those "
                        "that matter",
                        FDR_FIELDS_MAX, field.name);
        free_field(&field);
        return;
    }
    if (at < draft->field_count)
        free_field(&draft->fields[at]);
    else
        draft->field_count++;
    draft->fields[at] = field;
}

static void add_string(struct text *text, const char *string)
{
    text_add(text, string, strlen(string) + 1);
}

static uint64_t register_mask(const struct capture *capture)
{
    const struct fetch *value = &capture->value;
    return capture->kind == CAPTURE_NUMBER && value->source == FETCH_REGISTER && !value->loads &&
                   !value->shift && !value->addend
               ? UINT64_MAX >> (64 - value->bits)
               : 0;
}

static uint8_t add_fields(const struct draft *draft, bool results, struct text *captures,
                          struct text *layout)
{
    uint8_t count = 0;
    for (const struct draft_field *field = draft->fields;
         field < draft->fields + draft->field_count; field++) {
        if (field->is_result != results)
            continue;
        struct fdr_field head = {(uint8_t)field->type, field->capture.value.bits,
                                 field->constant_count};
        text_add(layout, &head, sizeof head);
        add_string(layout, field->name);
        text_add(layout, field->constants.start, field->constants.size);
        struct capture capture = field->capture;
        capture.register_mask = register_mask(&capture);
        text_add(captures, &capture, sizeof capture);
        count++;
    }
    return count;
}

static bool are_quick(const struct draft *draft, bool results)
{
    size_t count = 0;
    for (size_t i = 0; i < draft->field_count; i++)
        if (draft->fields[i].is_result == results &&
            (++count > QUICK_CAPTURES_MAX || !register_mask(&draft->fields[i].capture)))
            return false;
    return draft->role == ROLE_NONE;
}

void draft_finish(struct draft *draft, struct text *out)
{
    struct text rest = {0}, fields = {0};
    struct recipe recipe = {.address = draft->address, .matches = draft->matches};
    recipe.role = (uint8_t)draft->role;
    recipe.argument_count = add_fields(draft, false, &rest, &fields);
    recipe.capture_count = recipe.argument_count + add_fields(draft, true, &rest, &fields);
    recipe.has_quick_arguments = are_quick(draft, false);
    recipe.has_quick_results = are_quick(draft, true);
    recipe.key = hash_bytes(FDR_FIELDS_MAX, text_string(&fields), fields.size) | 1;
    recipe.layout_size = (uint32_t)(sizeof(struct fdr_layout_block) + fields.size);
    text_add(&rest, &(struct fdr_layout_block){recipe.key}, sizeof(struct fdr_layout_block));
    text_add(&rest, fields.start, fields.size);
    add_string(&rest, draft->libcall ? draft->libcall : "");
    add_string(&rest, text_string(&draft->complaint));
    text_add(&rest, &(uint64_t){0}, -rest.size % sizeof(uint64_t));
    recipe.size = (uint32_t)(sizeof recipe + rest.size);
    text_add(out, &recipe, sizeof recipe);
    text_add(out, rest.start, rest.size);
    text_free(&rest);
    text_free(&fields);
    text_free(&draft->complaint);
    while (draft->field_count)
        free_field(&draft->fields[--draft->field_count]);
}
