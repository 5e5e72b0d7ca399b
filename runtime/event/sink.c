#include "runtime/event/sink.h"

#include "fdr/pool/blocks.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "runtime/os/notice.h"

#include <stdarg.h>
#include <stdio.h>

static _Atomic uint32_t epoch_before_start = EPOCH_FIRST;
struct process process = {
    .epoch = &epoch_before_start, .trigger_ticks = UINT64_MAX, .least_notable_ticks = UINT64_MAX};

struct sink *_Atomic stopped_sink;
_Atomic uint32_t sink_holds;

struct sink *sink_hold(void)
{
    sink_holds++;
    struct sink *sink = process.sink;
    if (!sink && !(sink = stopped_sink))
        sink_holds--;
    return sink;
}

void sink_drop(struct sink *sink)
{
    if (sink)
        sink_holds--;
}

void warning(const char *format, ...)
{
    char text[NOTICE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct sink *sink = sink_hold();
    if (sink)
        pool_add_text_block(&sink->pool, FDR_BLOCK_WARNING, NULL, 0, text);
    if (!sink || !sink->tells_nothing)
        notice("%s", text);
    sink_drop(sink);
}

void sink_search_for_dead(struct sink *sink, bool is_urgent)
{
    struct pool *pool = &sink->pool;
    uint64_t now = ticks_now();
    if (now < (is_urgent ? sink->next_own_search : pool->header->members.next_search))
        return;
    if (pool_has_recorder(pool)) {
        pool->header->recorder.wants_search = true;
        pool_wake_recorder(pool);
    }
    if (pool_has_recorder(pool) && !is_urgent)
        return;
    bool found = pool_search_for_dead(pool, sink->pid_space);
    sink->next_own_search = found ? 0 : now + fdr_clock_ticks(&sink->clock, NS_PER_MS);
}
