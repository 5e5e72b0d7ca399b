/* A growing run of bytes, and the ways to put numbers and users' text in it. All zero is empty.
 * Running out of memory ends the process. */
#ifndef TOOLS_BASE_TEXT_H
#define TOOLS_BASE_TEXT_H

#include "fdr/base/bytes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    char *start;
    size_t size, capacity;
};

void text_grow(struct text *text, size_t more);

/* The end of the text, with room for `more` bytes. Write there, then call text_end_at(). */
static inline char *text_room(struct text *text, size_t more)
{
    if (text->capacity - text->size <= more)
        text_grow(text, more);
    return text->start + text->size;
}

static inline void text_end_at(struct text *text, const char *end)
{
    text->size = (size_t)(end - text->start);
}

static inline void text_add(struct text *text, const void *bytes, size_t size)
{
    if (size)
        text_end_at(text, mempcpy(text_room(text, size), bytes, size));
}

static inline void text_put(struct text *text, const char *string)
{
    text_add(text, string, strlen(string));
}

__attribute__((format(printf, 2, 3))) void text_format(struct text *text, const char *format, ...);

/* The text with a zero behind it, until it next changes. */
char *text_string(struct text *text);

void text_free(struct text *text);

/* With a zero behind it; for free(). */
char *bytes_copy(struct bytes bytes);

/* The size of the well-formed UTF-8 character at the start, or 0. */
size_t utf8_size(struct bytes bytes);

/* A JSON string with its quotes. A byte that is not UTF-8 becomes the character of that number. */
void text_json(struct text *text, struct bytes bytes);

/* Safe for a terminal: control characters and bytes that are not UTF-8 appear as \xNN. */
void text_printable(struct text *text, struct bytes bytes);

/* One CSV field, printable, and quoted if it must be. An apostrophe goes before what a spreadsheet
 * would run as a formula. */
void text_csv(struct text *text, struct bytes bytes);

#endif
