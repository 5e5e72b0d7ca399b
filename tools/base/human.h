/* Numbers as people read them. Times are in the units that the flags take. */
#ifndef TOOLS_BASE_HUMAN_H
#define TOOLS_BASE_HUMAN_H

#include "tools/base/text.h"

/* Each works like those of tools/base/digits.h. */
char *human_count(char *to, uint64_t count); /* 1,234,567 */
char *human_duration(char *to, uint64_t ns); /* 1.23ms */
char *human_moment(char *to, uint64_t ns);   /* 0.001234567s */

typedef char *human_format(char *to, uint64_t value);

/* Adds the number, padded on the left to `width`. */
void text_human(struct text *text, human_format *format, uint64_t value, size_t width);

#endif
