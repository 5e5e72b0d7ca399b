#include "tools/base/text.h"

#include "tools/base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void text_grow(struct text *text, size_t more)
{
    text->capacity = text->size + text->size / 2 + more + 64;
    text->start = array_resize(text->start, text->capacity, 1);
}

void text_format(struct text *text, const char *format, ...)
{
    for (size_t size = 0;;) {
        va_list arguments;
        va_start(arguments, format);
        char *end = text_room(text, size);
        size_t room = text->capacity - text->size;
        size = (size_t)vsnprintf(end, room, format, arguments);
        va_end(arguments);
        if (size < room) {
            text->size += size;
            return;
        }
    }
}

char *text_string(struct text *text)
{
    *text_room(text, 1) = '\0';
    return text->start;
}

char *bytes_copy(struct bytes bytes)
{
    return memcpy(array_new(bytes.size + 1, 1), bytes.start, bytes.size);
}

void text_free(struct text *text)
{
    free(text->start);
    *text = (struct text){0};
}

size_t utf8_size(struct bytes bytes)
{
    const uint8_t *at = (const uint8_t *)bytes.start;
    if (!bytes.size || at[0] < 0x80)
        return bytes.size != 0;
    size_t size = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    /* The second byte's range rules out long forms, surrogates and numbers past U+10FFFF. */
    uint8_t low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    uint8_t high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    if (at[0] < 0xc2 || at[0] > 0xf4 || bytes.size < size || at[1] < low || at[1] > high)
        return 0;
    for (size_t i = 2; i < size; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

/* Control characters, and bytes that are not UTF-8, become `prefix` and two hexadecimal digits. */
static void escape(struct text *text, struct bytes bytes, const char *prefix, bool for_json)
{
    const uint8_t *at = (const uint8_t *)bytes.start;
    char *to = text_room(text, 6 * bytes.size);
    for (size_t left = bytes.size, size; left; left -= size, at += size) {
        size = *at < 0x80 ? *at >= ' ' && *at != 0x7f : utf8_size((struct bytes){(char *)at, left});
        if (for_json && (*at == '"' || *at == '\\'))
            *to++ = '\\';
        if (size == 1) {
            *to++ = (char)*at;
        } else if (size && (for_json || at[0] != 0xc2 || at[1] >= 0xa0)) {
            to = mempcpy(to, at, size);
        } else {
            to = stpcpy(to, prefix);
            *to++ = "0123456789abcdef"[*at >> 4];
            *to++ = "0123456789abcdef"[*at & 15];
            size = 1;
        }
    }
    text_end_at(text, to);
}

void text_json(struct text *text, struct bytes bytes)
{
    text_put(text, "\"");
    escape(text, bytes, "\\u00", true);
    text_put(text, "\"");
}

void text_printable(struct text *text, struct bytes bytes)
{
    escape(text, bytes, "\\x", false);
}

void text_csv(struct text *text, struct bytes bytes)
{
    struct text printable = {0};
    text_printable(&printable, bytes);
    const char *field = text_string(&printable);
    bool quoted = strpbrk(field, ",\"");
    text_add(text, "\"", quoted);
    text_add(text, "'", strspn(field, "=+-@") > 0);
    for (const char *at = field; *at; at++) {
        text_add(text, "\"", *at == '"');
        text_add(text, at, 1);
    }
    text_add(text, "\"", quoted);
    text_free(&printable);
}
