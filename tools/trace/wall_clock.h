/* Wall-clock times as text, in the local time zone. Times are nanoseconds since 1970. */
#ifndef TOOLS_TRACE_WALL_CLOCK_H
#define TOOLS_TRACE_WALL_CLOCK_H

#include "tools/base/text.h"

enum { WALL_CLOCK_WIDTH = sizeof "2025-06-30T14:30:05.123456789" - 1 };

/* Reads a time as servers write it in their logs. One without a date or a year is the one closest
 * to `near`. Returns false if it is no such time. */
bool wall_clock_parse(const char *text, uint64_t near, uint64_t *ns);

/* Adds WALL_CLOCK_WIDTH characters. Quick for a time in the same second as the thread's last. */
void text_wall_clock(struct text *text, uint64_t ns);

/* The local zone at that time, as in +0200. */
void text_time_zone(struct text *text, uint64_t ns);

#endif
