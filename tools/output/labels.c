#include "tools/output/labels.h"

#include "tools/base/array.h"
#include "tools/base/human.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INDENT_LEVELS = 50, INDENT_SIZE = 2 * INDENT_LEVELS };

struct fitted_names *fit_function_names(const struct function *functions, size_t count,
                                        const bool *shown)
{
    const char **names = NULL;
    size_t name_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!functions[i].is_scope && (!shown || shown[i]))
            ARRAY_ADD(names, name_count) = functions[i].name;
    struct fitted_names *fitted = fitted_names_new(names, name_count);
    free(names);
    return fitted;
}

void text_fitted_label(struct text *text, const struct function *function,
                       const struct fitted_names *names, size_t width)
{
    const char *mark = function->partial ? " [partial]" : "";
    if (names && !function->is_scope)
        fitted_name(names, function->name, room_after(width, strlen(mark)), text);
    else
        text_put(text, function->name);
    text_put(text, mark);
}

void text_label(struct text *text, const struct function *function)
{
    text_fitted_label(text, function, NULL, 0);
}

struct text *printable_labels(const struct function *functions, size_t count)
{
    struct text *labels = array_new(count, sizeof *labels), raw = {0}, safe = {0};
    for (size_t i = 0; i < count; i++) {
        raw.size = safe.size = 0;
        text_label(&raw, &functions[i]);
        /* Escaping reserves several times the room that a label needs. */
        text_printable(&safe, (struct bytes){raw.start, raw.size});
        text_add(&labels[i], safe.start, safe.size);
    }
    text_free(&raw);
    text_free(&safe);
    return labels;
}

void labels_free(struct text *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_free(&labels[i]);
    free(labels);
}

void text_indent(struct text *text, uint32_t depth)
{
    size_t size = 2 * (size_t)(depth < INDENT_LEVELS ? depth : INDENT_LEVELS);
    /* A fixed size compiles to a few wide stores. */
    memset(text_room(text, INDENT_SIZE), ' ', INDENT_SIZE);
    text->size += size;
    if (depth >= INDENT_LEVELS) {
        text_put(text, "[");
        text_human(text, human_count, depth, 0);
        text_put(text, "] ");
    }
}

void text_payload(struct text *text, const struct note *note)
{
    if (note->kind == NOTE_ARGUMENT)
        text_format(text, "%" PRIu64, note->value);
    else
        text_printable(text, note->data);
    if (note->cut_from)
        text_format(text, "... [cut from %" PRIu32 " bytes]", note->cut_from);
}

bool call_has_payloads(const struct batch *batch, const struct call *call)
{
    return call->note_count || call_extra(batch, call)->first_payload;
}

void text_payloads(struct text *text, const struct batch *batch, const struct call *call)
{
    for (size_t i = 0; i < call->note_count; i++) {
        text_put(text, i ? ", " : "");
        text_payload(text, &batch->notes[call->first_note + i]);
    }
    struct value values[FDR_FIELDS_MAX];
    for (size_t i = 0, count = call_values(batch, call, values); i < count; i++) {
        text_put(text, i || call->note_count ? ", " : "");
        text_printable(text, bytes_of(values[i].name));
        text_put(text, "=");
        text_value(text, &values[i]);
    }
}

void text_values_json(struct text *text, const struct batch *batch, const struct call *call)
{
    struct value values[FDR_FIELDS_MAX];
    text_put(text, "{");
    for (size_t i = 0, count = call_values(batch, call, values); i < count; i++) {
        text_put(text, i ? "," : "");
        text_json(text, bytes_of(values[i].name));
        text_put(text, ":");
        text_value_json(text, &values[i]);
    }
    text_put(text, "}");
}

void text_call_flags(struct text *text, const struct call *call)
{
    if (call->flags & CALL_CLIPPED_START)
        text_put(text, " [began earlier]");
    if (call->flags & CALL_CLIPPED_END)
        text_put(text, " [still open]");
    if (call->flags & CALL_ABANDONED)
        text_put(text, " [unwound]");
    if (call->flags & CALL_LOWER_BOUND)
        text_put(text, " [lower bound]");
    if (call->flags & CALL_ESTIMATED)
        text_put(text, " [estimated]");
}
