/* A trace as the records of its logs, for the formats that list them. Open it with TRACE_TICKS. */
#ifndef TOOLS_TRACE_RECORDS_H
#define TOOLS_TRACE_RECORDS_H

#include "fdr/read/log.h"
#include "tools/trace/trace.h"

enum { RECORD_CUSTOM = FDR_ENTER_WITH_ARGUMENT + 1, RECORD_TYPED, RECORD_KIND_COUNT };

struct record {
    uint64_t ticks; /* On the first log's counter. */
    uint32_t id;    /* An event has that of the thread's last function record. */
    uint16_t cpu;
    uint8_t kind; /* An fdr_function_kind, or one of the above. */
};

/* Records of one thread. Only the last may be an event or have arguments. */
struct records {
    const struct thread *thread;
    const struct record *items;
    size_t count;
    struct bytes extra; /* Its payload, or its arguments as uint64_t. */
    uint16_t event_type;
    const struct log_thread *in_log;
};

/* In order of time, or else thread by thread. A call that the cuts keep has both its records, also
 * where the time window would clip it. */
void trace_records(const struct trace *trace, bool by_time,
                   void (*take)(void *context, const struct records *records), void *context);

/* An index into trace.functions, for an id above 0. */
uint32_t records_function(const struct records *records, uint32_t id);

/* One of its logs, by their order. */
const struct fdr_log *trace_file(const struct trace *trace, size_t log);

/* Whether a cut leaves out calls from inside those that it keeps. */
bool trace_hides_callees(const struct trace *trace);

/* Whether the trace is one log, with nothing merged or cut. */
bool trace_is_one_whole_log(const struct trace *trace);

#endif
