#include "tools/base/human.h"

#include "tools/base/array.h"
#include "tools/base/digits.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INDENT_LEVELS = 50, INDENT_SIZE = 2 * INDENT_LEVELS };

char *human_count(char *to, uint64_t count)
{
    if (count < 1000)
        return put_below_thousand(to, count);
    return put_three_digits(PUT(human_count(to, count / 1000), ","), count % 1000);
}

char *human_duration(char *to, uint64_t ns)
{
    if (ns < 1000)
        return PUT(put_below_thousand(to, ns), "ns");
    /* Three digits are kept, each worth 10^power ns; whole seconds are never dropped. */
    unsigned power = 1;
    for (; ns >= 9995 && power < 9; power++)
        ns /= 10;
    to = put_number(to, (ns + 5) / 10);
    size_t decimals = (9 - power) % 3;
    if (decimals) {
        memmove(to - decimals + 1, to - decimals, 2);
        *(to++ - decimals) = '.';
    }
    return power <= 3 ? PUT(to, "us") : power <= 6 ? PUT(to, "ms") : PUT(to, "s");
}

char *human_moment(char *to, uint64_t ns)
{
    to = put_thousandths(to, ns / 1000000);
    return PUT(put_three_digits(put_three_digits(to, ns / 1000 % 1000), ns % 1000), "s");
}

void text_human(struct text *text, human_format *format, uint64_t value, size_t width)
{
    char buffer[3 * DIGITS_ROOM] = "", *start = buffer + DIGITS_ROOM;
    memset(buffer, ' ', DIGITS_ROOM);
    char *end = format(start, value);
    size_t size = (size_t)(end - start) < width ? width : (size_t)(end - start);
    memcpy(text_room(text, DIGITS_ROOM), end - size, DIGITS_ROOM);
    text->size += size;
}

void text_label(struct text *text, const struct function *function)
{
    text_put(text, function->name);
    if (function->partial)
        text_put(text, " [partial]");
}

struct text *printable_labels(const struct trace *trace)
{
    struct text *labels = array_new(trace->function_count, sizeof *labels), raw = {0}, safe = {0};
    for (size_t i = 0; i < trace->function_count; i++) {
        raw.size = safe.size = 0;
        text_label(&raw, &trace->functions[i]);
        /* Escaping reserves several times the room that a label needs. */
        text_printable(&safe, (struct bytes){raw.start, raw.size});
        text_add(&labels[i], safe.start, safe.size);
    }
    text_free(&raw);
    text_free(&safe);
    return labels;
}

void labels_free(struct text *labels, const struct trace *trace)
{
    for (size_t i = 0; i < trace->function_count; i++)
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

void text_payloads(struct text *text, const struct batch *batch, const struct call *call)
{
    for (size_t i = 0; i < call->note_count; i++) {
        text_put(text, i ? ", " : "");
        text_payload(text, &batch->notes[call->first_note + i]);
    }
}

void text_call_flags(struct text *text, const struct call *call)
{
    if (call->flags & CALL_CLIPPED_START)
        text_put(text, " [began earlier]");
    if (call->flags & CALL_CLIPPED_END)
        text_put(text, " [still open]");
    if (call->flags & CALL_ABANDONED)
        text_put(text, " [unwound]");
}
