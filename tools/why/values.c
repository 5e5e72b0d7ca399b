#include "tools/why/values.h"

#include "tools/output/labels.h"

#include <inttypes.h>
#include <stdlib.h>

static bool has_known(const struct value *values, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (value_is_known(&values[i]) && !strcmp(values[i].name, name))
            return true;
    return false;
}

static bool tells(const struct value *value, const struct value *values, size_t count)
{
    return value_is_known(value) && value->type != FDR_VALUE_HOLDER &&
           (count == 1 || strcmp(value->name, "retval") != 0) &&
           !(!strcmp(value->name, "fd") && has_known(values, count, "path"));
}

static void put_separator(struct text *text)
{
    text_put(text, text->size ? ", " : "(");
}

/* A text or a lock speaks for itself, and a number needs its name. */
static char *text_of(const struct batch *batch, const struct call *call, const struct value *values,
                     size_t count)
{
    struct text text = {0};
    for (size_t i = 0; i < call->note_count; i++) {
        put_separator(&text);
        text_payload(&text, &batch->notes[call->first_note + i]);
    }
    for (const struct value *value = values; value < values + count; value++) {
        if (!tells(value, values, count))
            continue;
        put_separator(&text);
        if (value->type != FDR_VALUE_TEXT && value->type != FDR_VALUE_LOCK)
            text_format(&text, "%s=", value->name);
        text_value(&text, value);
    }
    if (!text.size)
        return NULL;
    text_put(&text, ")");
    return text_string(&text);
}

/* A scope's detail and XRay's arguments have the keys that they have in Chrome JSON. */
static char *json_of(const struct batch *batch, const struct call *call)
{
    struct text json = {0};
    text_values_json(&json, batch, call);
    json.size -= strlen("}");
    for (size_t i = 0; i < call->note_count; i++) {
        const struct note *note = &batch->notes[call->first_note + i];
        text_put(&json, json.size > strlen("{") ? "," : "");
        if (note->kind == NOTE_ARGUMENT) {
            text_format(&json, "\"arg%zu\":%" PRIu64, i, note->value);
        } else {
            text_put(&json, "\"detail\":");
            text_json(&json, note->data);
        }
    }
    text_put(&json, "}");
    return text_string(&json);
}

struct kept_values keep_values(const struct batch *batch, const struct call *call)
{
    if (!call_has_payloads(batch, call))
        return (struct kept_values){0};
    struct value values[FDR_FIELDS_MAX];
    size_t count = call_values(batch, call, values);
    struct kept_values kept = {text_of(batch, call, values, count), json_of(batch, call), 0};
    for (const struct value *value = values; value < values + count; value++)
        if (value->type == FDR_VALUE_HOLDER && value_is_known(value))
            kept.holder = (int32_t)value->number;
    return kept;
}

void kept_values_free(struct kept_values *values)
{
    free(values->text);
    free(values->json);
}

bool is_in_libc(const struct function *function)
{
    const char *file = function->module ? basename(function->module->path) : "";
    size_t size = strcspn(file, ".-");
    return (size == strlen("libc") && !strncmp(file, "libc", size)) ||
           (size == strlen("libpthread") && !strncmp(file, "libpthread", size));
}
