#include "tools/convert/annotations.h"

#include "tools/output/waits.h"

#include <stdio.h>

static void add_number(struct text *out, annotate *add, const char *name, uint64_t number)
{
    add(out, &(struct value){name, FDR_VALUE_UNSIGNED, .number = number});
}

static void add_if(struct text *out, annotate *add, const char *name, bool condition)
{
    if (condition)
        add(out, &(struct value){name, FDR_VALUE_BOOL, .number = true});
}

static void add_data(struct text *out, annotate *add, const char *name, const struct note *note)
{
    add(out, &(struct value){name, FDR_VALUE_TEXT, .text = note->data});
    if (note->cut_from)
        add_number(out, add, "cut_from", note->cut_from);
}

void annotate_call(struct text *out, annotate *add, const struct batch *batch,
                   const struct call *call, bool is_partial)
{
    for (unsigned i = 0, arguments = 0; i < call->note_count; i++) {
        const struct note *note = &batch->notes[call->first_note + i];
        char name[16];
        if (note->kind == NOTE_DETAIL) {
            add_data(out, add, "detail", note);
        } else {
            snprintf(name, sizeof name, "arg%u", arguments++);
            add_number(out, add, name, note->value);
        }
    }
    struct value values[FDR_FIELDS_MAX];
    for (size_t i = 0, count = call_values(batch, call, values); i < count; i++)
        add(out, &values[i]);
    static const char *const sides[] = {NULL, "start", "end", "both"};
    const char *side = sides[call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END)];
    if (side)
        add(out, &(struct value){"clipped", FDR_VALUE_TEXT, .text = bytes_of(side)});
    add_if(out, add, "abandoned", call->flags & CALL_ABANDONED);
    add_if(out, add, "lower_bound", call->flags & CALL_LOWER_BOUND);
    add_if(out, add, "partial", is_partial);
    add_if(out, add, "estimated", call->flags & CALL_ESTIMATED);
}

void annotate_note(struct text *out, annotate *add, const struct note *note)
{
    if (note->kind == NOTE_LOST)
        add_number(out, add, "calls", note->value);
    else if (note->kind == NOTE_RUNNER)
        add_number(out, add, "thread", note->value);
    else if (note->kind == NOTE_CUSTOM || note->kind == NOTE_TYPED)
        add_data(out, add, "payload", note);
    else if (note->kind == NOTE_MARK && (note->data.size || note->cut_from))
        add_data(out, add, "detail", note);
    else if (note->kind >= NOTE_FAULTS && note->kind != NOTE_STALL && note->value)
        add_number(out, add, "count", note->value);
    if (note->kind == NOTE_TYPED)
        add_number(out, add, "type", note->value);
    add_if(out, add, "estimated", note->is_estimated);
}

struct bytes name_of_note(const struct note *note)
{
    return note->kind == NOTE_CUSTOM   ? bytes_of("custom event")
           : note->kind == NOTE_TYPED  ? bytes_of("typed event")
           : note->kind == NOTE_LOST   ? bytes_of("lost calls")
           : note->kind == NOTE_RUNNER ? bytes_of("on thread")
           : note->kind >= NOTE_FAULTS ? bytes_of(word_for_delay(note->kind))
                                       : note->name;
}
