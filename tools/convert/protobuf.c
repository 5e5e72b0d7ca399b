#include "tools/convert/protobuf.h"

enum { VARINT_MAX = 10 };

void field_number(struct text *out, unsigned field, uint64_t number)
{
    text_end_at(out, put_field(text_room(out, 2 * (size_t)VARINT_MAX), field, number));
}

void field_double(struct text *out, unsigned field, double number)
{
    text_end_at(out, put_tag(text_room(out, VARINT_MAX), field, WIRE_FIXED_64));
    text_add(out, &number, sizeof number);
}

void field_bytes(struct text *out, unsigned field, struct bytes bytes)
{
    char *to = put_tag(text_room(out, 2 * (size_t)VARINT_MAX), field, WIRE_BYTES);
    text_end_at(out, put_varint(to, bytes.size));
    text_add(out, bytes.start, bytes.size);
}

void field_text(struct text *out, unsigned field, struct bytes bytes)
{
    size_t start = message_start(out, field);
    text_printable(out, bytes);
    message_end(out, start);
}

size_t message_start(struct text *out, unsigned field)
{
    text_end_at(out, put_tag(text_room(out, VARINT_MAX), field, WIRE_BYTES) + 1);
    return out->size;
}

void message_end(struct text *out, size_t start)
{
    char length[VARINT_MAX];
    size_t size = out->size - start, more = (size_t)(put_varint(length, size) - length) - 1;
    text_room(out, more);
    if (more)
        memmove(out->start + start + more, out->start + start, size);
    memcpy(out->start + start - 1, length, more + 1);
    out->size += more;
}
