#include "tools/trace/place.h"

#include "fdr/base/clock.h"
#include "fdr/base/search.h"
#include "tools/base/message.h"
#include "tools/trace/wall_clock.h"

#include <sys/param.h>

void set_clocks(struct trace *trace)
{
    struct trace_source *source = trace->source;
    trace->ticks_per_second = frequency_of(&source->logs[0]);
    source->units_per_second =
        source->request.clock == TRACE_TICKS ? trace->ticks_per_second : NS_PER_SECOND;
    source->step = source->request.clock == TRACE_TIMELINE;
    for (struct log *log = source->logs; log < source->logs + source->log_count; log++) {
        uint64_t frequency = frequency_of(log);
        __uint128_t rest = (__uint128_t)(source->units_per_second % frequency) << 64;
        /* Rounded up, so that a whole number of units never comes out one short. */
        log->scale = (struct tick_scale){source->units_per_second / frequency,
                                         (uint64_t)((rest + frequency - 1) / frequency)};
        log->window = (struct span){0, UINT64_MAX};
    }
}

static __int128_t units_of(const struct trace_source *source, uint64_t ns)
{
    return (__int128_t)((__uint128_t)ns * source->units_per_second / NS_PER_SECOND);
}

/* The last anchor before this time of the log's. The wall clock is set and slewed as time passes.
 */
static const struct fdr_clock_block *anchor_before(const struct log *log, uint64_t time)
{
    size_t earlier =
        COUNT_BEFORE(i, log->anchor_count, time_of(log->scale, log->anchors[i].ticks) <= time);
    return earlier ? &log->anchors[earlier - 1] : log->clock;
}

static __int128_t offset_by(const struct trace_source *source, const struct log *log,
                            const struct fdr_clock_block *anchor)
{
    return units_of(source, anchor->realtime_ns) - time_of(log->scale, anchor->ticks);
}

/* How far the wall clock has moved against the trace's time, by then. Several logs may be from
 * hosts that disagree. */
static __int128_t drift_at(const struct trace *trace, uint64_t time)
{
    const struct trace_source *source = trace->source;
    const struct log *log = source->logs;
    if (source->log_count > 1 || !log->clock)
        return 0;
    return offset_by(source, log, anchor_before(log, time - log->to_trace_time)) -
           offset_by(source, log, anchor_before(log, log->span.start));
}

uint64_t trace_wall_ns(const struct trace *trace, uint64_t time)
{
    __int128_t units = time + drift_at(trace, time);
    return trace->epoch_ns + (uint64_t)(units * NS_PER_SECOND / trace->source->units_per_second);
}

/* The wall clock at the log's own time 0. LLVM's logs lack it: they are taken to share a counter,
 * and the first of them to end when its file was written. */
static __int128_t wall_offset(const struct trace_source *source, const struct log *log)
{
    if (log->clock)
        return offset_by(source, log, anchor_before(log, log->span.start));
    const struct log *first = source->logs;
    while (first->clock || !first->span.end)
        first++;
    return units_of(source, first->modified_ns) - first->span.end;
}

void place_logs(struct trace *trace)
{
    struct trace_source *source = trace->source;
    const struct trace_request *request = &source->request;
    struct log *end = source->logs + source->log_count;
    __int128_t origin = units_of(source, source->logs[0].modified_ns);
    bool found = false;
    for (const struct log *log = source->logs; log < end; log++) {
        if (!log->span.end)
            continue;
        __int128_t start = wall_offset(source, log) + log->span.start;
        origin = found ? MIN(origin, start) : start;
        found = true;
    }
    trace->epoch_ns = (uint64_t)(MAX(origin, 0) * NS_PER_SECOND / source->units_per_second);
    for (struct log *log = source->logs; log < end; log++) {
        if (!log->span.end)
            continue;
        __int128_t start = MIN(wall_offset(source, log) + log->span.start - origin, LOG_TIME_MAX);
        log->to_trace_time = (uint64_t)start - log->span.start;
        trace->duration = MAX(trace->duration, log->span.end + log->to_trace_time);
        if (source->log_count > 1 && !log->clock)
            warn(trace, log, "the log has no wall clock; its place among the others is a guess");
        else if (!log->clock &&
                 (request->shows_wall_clock || request->from.wall_clock || request->to.wall_clock))
            warn(trace, log,
                 "the log has no wall clock; it is taken to end when its file was written");
    }
}

static __int128_t time_at(const struct trace *trace, struct moment moment, uint64_t otherwise)
{
    const struct trace_source *source = trace->source;
    uint64_t middle = trace->epoch_ns +
                      scale(trace->duration / 2, NS_PER_SECOND, source->units_per_second),
             ns;
    if (moment.wall_clock && wall_clock_parse(moment.wall_clock, middle, &ns)) {
        __int128_t time = ns < trace->epoch_ns ? -units_of(source, trace->epoch_ns - ns)
                                               : units_of(source, ns - trace->epoch_ns);
        return time - drift_at(trace, (uint64_t)MIN(MAX(time, 0), trace->duration));
    }
    __int128_t offset = units_of(source, moment.offset);
    return !moment.given ? otherwise : moment.from_end ? trace->duration - offset : offset;
}

bool set_window(struct trace *trace)
{
    struct trace_source *source = trace->source;
    __int128_t from = time_at(trace, source->request.from, 0);
    __int128_t to = time_at(trace, source->request.to, trace->duration);
    if (MAX(from, 0) > MIN(to, trace->duration)) {
        struct text start = {0};
        text_wall_clock(&start, trace->epoch_ns);
        text_time_zone(&start, trace->epoch_ns);
        say("nothing lies between --from and --to; the trace lasts %.9g s from %s",
            (double)trace->duration / (double)source->units_per_second, text_string(&start));
        text_free(&start);
        return false;
    }
    for (struct log *log = source->logs; log < source->logs + source->log_count; log++) {
        __int128_t shift = (__int128_t)(log->span.start + log->to_trace_time) - log->span.start;
        log->window = (struct span){(uint64_t)MIN(MAX(from - shift, 0), UINT64_MAX),
                                    (uint64_t)MIN(MAX(to - shift, 0), UINT64_MAX)};
    }
    return true;
}
