/* Puts into words all that a log lacks. */
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/trace/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

void warn(struct trace *trace, const struct log *log, const char *format, ...)
{
    char sentence[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    struct text text = {0};
    text_format(&text, "%s%s%s", log ? log->path : "", log ? ": " : "", sentence);
    ARRAY_ADD(trace->warnings, trace->warning_count) = text_string(&text);
    if (!trace->source->request.quiet)
        say("%s", text.start);
}

static void count_loss(struct trace *trace, const struct log *log, uint64_t *total, uint64_t count,
                       const char *one, const char *many, const char *what)
{
    *total += count;
    if (count)
        warn(trace, log, "%" PRIu64 " %s %s", count, count == 1 ? one : many, what);
}

static void note_fault(struct trace *trace, const struct log *log, const struct fdr_fault *fault)
{
    if (fault->what) {
        warn(trace, log, "passed over %s at offset %" PRIu64 " (%" PRIu64 " bytes)", fault->what,
             fault->offset, fault->size);
        return;
    }
    const uint64_t *buffer = log->file.buffers + log->file.buffer_count - 1;
    while (*buffer > fault->offset)
        buffer--;
    warn(trace, log,
         "the buffer at offset %" PRIu64 " is damaged; passed over its records at offset %" PRIu64
         " (%" PRIu64 " bytes)",
         *buffer, fault->offset, fault->size);
}

static void note_damage(struct trace *trace, const struct log *log)
{
    const struct fdr_log *file = &log->file;
    struct losses *losses = &trace->losses;
    for (size_t i = 0; i < MIN(file->fault_count, FDR_FAULTS_LISTED); i++)
        note_fault(trace, log, &file->faults[i]);
    if (file->fault_count > FDR_FAULTS_LISTED)
        warn(trace, log, "passed over %" PRIu64 " damaged places in all (%" PRIu64 " bytes)",
             file->fault_count, file->faulty_bytes);
    if (file->rate_is_doubtful)
        warn(trace, log, "the header holds the clock's rate, so all times may be wrong");
    losses->damaged_bytes += file->faulty_bytes;
    losses->cut_short |= file->is_cut_short;
    if (file->is_cut_short)
        warn(trace, log,
             "the log is cut short, or still being written; calls after the cut are missing");
    count_loss(trace, log, &losses->unmatched_exits, log->unmatched_exits, "exit is", "exits are",
               "left out for want of an entry in the log");
}

static void note_summary(struct trace *trace, const struct log *log,
                         const struct fdr_summary_block *summary)
{
    struct losses *losses = &trace->losses;
    if (summary->flags & FDR_SUMMARY_RECOVERED)
        warn(trace, log, "recovered from the ring of a process that died or is still running");
    count_loss(trace, log, &losses->lost_calls, summary->lost_calls, "call was", "calls were",
               "lost for want of a buffer; a larger ring has more");
    count_loss(trace, log, &losses->lost_events, summary->lost_events, "mark, counter or event was",
               "marks, counters or events were", "lost for want of a buffer");
    count_loss(trace, log, &losses->overwritten_calls, summary->overwritten_calls, "older call was",
               "older calls were", "overwritten in the ring; a larger ring keeps more");
    count_loss(trace, log, &losses->unwritten_calls, summary->unwritten_calls, "call was",
               "calls were", "lost after the log could take no more");
}

static void note_filter(struct trace *trace, const struct log *log,
                        const struct fdr_options_block *options)
{
    uint64_t ns = options->min_duration_ns;
    trace->min_duration = MAX(trace->min_duration, ns);
    if (ns)
        warn(trace, log,
             "a duration filter was in force: calls shorter than %" PRIu64 " %s were dropped",
             ns % 1000 ? ns : ns / 1000, ns % 1000 ? "ns" : "us");
}

static void note_missing_names(struct trace *trace, const struct log *log)
{
    if (!log->unnamed_functions)
        return;
    if (log->file.dialect.is_luge)
        warn(trace, log,
             "%" PRIu64 " functions have lost their names; pass the program as --instr_map",
             log->unnamed_functions);
    else if (trace->source->request.instr_map)
        warn(trace, log,
             "%" PRIu64 " function ids are not in %s; is it the program that was traced?",
             log->unnamed_functions, trace->source->request.instr_map);
    else if (!trace->source->request.ids_suffice)
        warn(trace, log, "the log has no names; pass the program as --instr_map");
}

void note_losses(struct trace *trace, const struct log *log)
{
    note_damage(trace, log);
    for (size_t i = 0; i < log->file.block_count; i++) {
        const void *payload = log->file.blocks[i].payload;
        if (log->file.blocks[i].type == FDR_BLOCK_SUMMARY)
            note_summary(trace, log, payload);
        else if (log->file.blocks[i].type == FDR_BLOCK_OPTIONS)
            note_filter(trace, log, payload);
        else if (log->file.blocks[i].type == FDR_BLOCK_WARNING)
            warn(trace, log, "%s", (const char *)payload);
    }
    count_loss(trace, log, &trace->losses.cut_payloads, log->cut_payloads, "payload was",
               "payloads were", "cut to fit a buffer; a larger ring has larger ones");
    note_missing_names(trace, log);
    if (!log->file.header.ticks_per_second)
        warn(trace, log, "the clock's frequency is missing; times %s",
             trace->source->request.clock == TRACE_TICKS ? "are in ticks"
                                                         : "take a tick for a nanosecond");
    if (!log->span.end && !trace->source->comes_in_parts)
        warn(trace, log, "the log is empty: it holds no calls");
}

struct name_list {
    size_t count;
    struct text first_names;
};

enum { NAMED_MAX = 3 };

static void list_name(struct name_list *list, const struct function *function)
{
    if (list->count++ < NAMED_MAX)
        text_format(&list->first_names, "%s%.100s", list->count > 1 ? ", " : "",
                    function->name ? function->name : function->raw_name);
}

void note_inexact_functions(struct trace *trace)
{
    struct name_list partial = {0}, untimed = {0};
    for (size_t i = 0; i < trace->function_count; i++) {
        if (trace->functions[i].partial)
            list_name(&partial, &trace->functions[i]);
        if (trace->functions[i].is_untimed)
            list_name(&untimed, &trace->functions[i]);
    }
    if (partial.count)
        warn(trace, NULL, "the budget switched off %zu function%s, whose counts are partial: %s%s",
             partial.count, partial.count > 1 ? "s" : "", text_string(&partial.first_names),
             partial.count > NAMED_MAX ? ", ...; `luge report --skip-list` has all" : "");
    if (untimed.count)
        warn(trace, NULL, "times are estimated for %zu untimed function%s: %s%s", untimed.count,
             untimed.count > 1 ? "s" : "", text_string(&untimed.first_names),
             untimed.count > NAMED_MAX ? ", ..." : "");
    text_free(&partial.first_names);
    text_free(&untimed.first_names);
}
