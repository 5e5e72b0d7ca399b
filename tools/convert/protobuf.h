/* Writes the wire format of protocol buffers. */
#ifndef TOOLS_CONVERT_PROTOBUF_H
#define TOOLS_CONVERT_PROTOBUF_H

#include "tools/base/text.h"

enum wire_type { WIRE_NUMBER = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2 };

static inline char *put_varint(char *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (char)(number | 0x80);
    *to++ = (char)number;
    return to;
}

static inline char *put_tag(char *to, unsigned field, enum wire_type type)
{
    return put_varint(to, field << 3 | type);
}

static inline char *put_field(char *to, unsigned field, uint64_t number)
{
    return put_varint(put_tag(to, field, WIRE_NUMBER), number);
}

void field_number(struct text *out, unsigned field, uint64_t number);
void field_double(struct text *out, unsigned field, double number);
void field_bytes(struct text *out, unsigned field, struct bytes bytes);

/* A string must be UTF-8, so other bytes appear as \xNN. */
void field_text(struct text *out, unsigned field, struct bytes bytes);

/* Returns what message_end() needs to fill in the length. */
size_t message_start(struct text *out, unsigned field);
void message_end(struct text *out, size_t start);

#endif
