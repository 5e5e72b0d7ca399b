/* The output formats. For the two that viewers read, open the trace with TRACE_TIMELINE. */
#ifndef TOOLS_CONVERT_CONVERT_H
#define TOOLS_CONVERT_CONVERT_H

#include "tools/output/destination.h"
#include "tools/trace/trace.h"

/* Trace Event JSON. `totals` adds a "Total NAME" row for each function. */
void write_chrome(const struct trace *trace, bool totals, struct destination *destination);

/* Perfetto's own format, compressed. */
void write_perfetto(const struct trace *trace, struct destination *destination);

/* A log of Luge's that holds the calls which the cuts keep. Open the trace with TRACE_EXACT. */
void write_luge_log(const struct trace *trace, struct destination *destination);

/* The formats of llvm-xray, which list records. Open the trace with TRACE_TICKS. */
struct record_style {
    bool by_time, symbolize, demangle;
};

void write_yaml(const struct trace *trace, struct record_style style,
                struct destination *destination);
void write_raw(const struct trace *trace, bool by_time, struct destination *destination);

#endif
