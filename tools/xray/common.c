#include "tools/xray/common.h"

#include "tools/base/message.h"
#include "tools/names/demangle.h"
#include "tools/trace/records.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

const char *flag_needless(const struct flag *flag, const char *text)
{
    (void)flag;
    return flag_switch(&(struct flag){.target = &(bool){false}}, text);
}

struct trace *open_in_ticks(const struct trace_request *request)
{
    struct trace_request in_ticks = *request;
    in_ticks.clock = TRACE_TICKS;
    in_ticks.ids_suffice = true;
    struct trace *trace = trace_open(&in_ticks);
    if (!trace)
        exit(EXIT_FAILURE);
    return trace;
}

uint64_t ticks_per_unit(const struct trace *trace)
{
    uint64_t frequency = trace_file(trace, 0)->header.ticks_per_second;
    return frequency ? frequency : 1;
}

double statistic_in_units(const struct statistics *statistics, uint32_t group,
                          enum statistic statistic, uint64_t ticks)
{
    if (statistics_get(statistics, group, STAT_COUNT) &&
        !statistics_knows(statistics, group, statistic))
        return NAN;
    double value = (double)statistics_get(statistics, group, statistic);
    return statistic == STAT_COUNT ? value : value / (double)ticks;
}

void add_whole_name(struct text *out, const struct function *function,
                    const struct trace_request *request)
{
    struct text scratch = {0};
    bool demangled = !request->no_demangle && !function->is_scope;
    text_printable(out, whole_name(function->raw_name, demangled, &scratch));
    text_free(&scratch);
    if (function->partial)
        text_put(out, " [partial]");
    if (function->is_untimed)
        text_put(out, " [estimated]");
}

size_t fitting_size(struct bytes text, size_t width)
{
    if (text.size <= width)
        return text.size;
    while (width && (text.start[width] & 0xc0) == 0x80)
        width--;
    return width;
}

void say_left_out(uint64_t clipped_calls)
{
    if (clipped_calls)
        say("%" PRIu64
            " calls are not counted, as their start or end is missing; `luge report` counts them",
            clipped_calls);
}
