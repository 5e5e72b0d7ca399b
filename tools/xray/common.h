/* What llvm-xray's reporting commands share. */
#ifndef TOOLS_XRAY_COMMON_H
#define TOOLS_XRAY_COMMON_H

#include "tools/output/destination.h"
#include "tools/stats/statistics.h"
#include "tools/trace/trace.h"

/* For flags that llvm-xray needs to get through an unbalanced log, which Luge always does. */
const char *flag_needless(const struct flag *flag, const char *text);

#define NEEDLESS_FLAGS(more_names) \
    {"keep-going k deduce-sibling-calls d" more_names, NULL, flag_needless, NULL, NULL}

/* In ticks, with raw names. Ends the process if it cannot. */
struct trace *open_in_ticks(const struct trace_request *request);

/* Times are printed in seconds; in ticks if the log does not give the clock's frequency. */
uint64_t ticks_per_unit(const struct trace *trace);

/* A count, or a time in such units; NAN if it needs timed calls and there are none. */
double statistic_in_units(const struct statistics *statistics, uint32_t group,
                          enum statistic statistic, uint64_t ticks);

/* The function's whole name, safe for a terminal, and marked if its counts are partial or its times
 * estimated. */
void add_whole_name(struct text *out, const struct function *function,
                    const struct trace_request *request);

/* How many bytes of the text fit in `width` without splitting a character. */
size_t fitting_size(struct bytes text, size_t width);

/* Only a call with both its ends has a duration to count. */
static inline bool is_whole(const struct call *call)
{
    return !(call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END));
}

static inline void count_call(struct statistics *statistics, uint32_t group,
                              const struct call *call)
{
    statistics_add_or_estimate(statistics, group, call->end - call->start,
                               call->flags & CALL_ESTIMATED);
}

void say_left_out(uint64_t clipped_calls);

#endif
