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

/* The words that both viewers' formats use. NULL for a call that is not clipped. */
static inline const char *clipped_side(const struct call *call)
{
    static const char *const sides[] = {NULL, "start", "end", "both"};
    return sides[call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END)];
}

static inline struct bytes name_of_note(const struct note *note)
{
    return note->kind == NOTE_CUSTOM   ? bytes_of("custom event")
           : note->kind == NOTE_TYPED  ? bytes_of("typed event")
           : note->kind == NOTE_LOST   ? bytes_of("lost calls")
           : note->kind == NOTE_RUNNER ? bytes_of("on thread")
                                       : note->name;
}

#endif
