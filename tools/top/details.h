/* The lines of `luge top` about one function: its whole name, its waits and its histogram. */
#ifndef TOOLS_TOP_DETAILS_H
#define TOOLS_TOP_DETAILS_H

#include "tools/top/tally.h"

/* Adds up to `height` lines, each ended and safe for a terminal. */
void text_details(struct text *text, const struct trace *trace, const struct tally *tally,
                  uint32_t function, int width, int height);

#endif
