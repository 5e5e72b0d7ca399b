#include "tools/trace/request.h"

#include "fdr/base/clock.h"
#include "fdr/protocol/options.h"
#include "tools/trace/wall_clock.h"

static const char *flag_moment(const struct flag *flag, const char *text)
{
    struct moment *moment = flag->target;
    *moment = (struct moment){.given = true, .from_end = *text == '-'};
    if (parse_time(text + moment->from_end, &moment->offset))
        return NULL;
    moment->wall_clock = text;
    return wall_clock_parse(text, clock_ns(CLOCK_REALTIME), &(uint64_t){0})
               ? NULL
               : "a time with its unit, such as 1.5ms, or a wall-clock time, such as "
                 "2025-06-30T14:30:05.25";
}

void trace_request_complete(struct trace_request *request)
{
    if ((request->names_no_log = !request->logs.count))
        words_add(&request->logs, DEFAULT_OUTPUT);
}

void trace_request_parse(struct trace_request *request, int argc, char **argv,
                         const struct usage *usage, const struct flag *own)
{
    const struct flag cuts[] = {
        {"from", "TIME", flag_moment, &request->from,
         "Keep what follows TIME: 1.5s, -2ms from the end, or 14:30:05.25"},
        {"to", "TIME", flag_moment, &request->to, "Keep what precedes TIME"},
        {"process", "PID|GLOB", flag_words, &request->processes,
         "Keep this process, or those with such a name; repeatable"},
        {"thread", "TID|GLOB", flag_words, &request->threads,
         "Keep this thread, or those with such a name; repeatable"},
        {"only", "GLOB", flag_words, &request->only,
         "Keep only these functions; repeatable; @FILE reads a list"},
        {"skip", "GLOB", flag_words, &request->skip, "Leave these functions out; likewise"},
        {"drop", "GLOB", flag_words, &request->drop,
         "Leave out these functions and all they call; likewise"},
        {"under", "GLOB", flag_words, &request->under,
         "Keep only these functions and all they call; likewise"},
        {"depth", "N", flag_positive, &request->depth, "Keep the N outermost levels"},
        {"min-duration", "TIME", flag_time, &request->min_duration,
         "Leave out calls shorter than TIME"},
        {0},
    };
    const struct flag names[] = {
        {"instr_map m", "FILE", flag_text, &request->instr_map,
         "The program or its YAML map, for a log without names"},
        {"debug-dir", "DIR", flag_words, &request->debug_dirs,
         "Also look here for the debug files of stripped programs"},
        {"full-names", NULL, flag_switch, &request->full_names,
         "Do not shorten C++ and Rust names"},
        {"no-demangle", NULL, flag_switch, &request->no_demangle, "Show raw symbol names"},
        {"demangle", NULL, flag_switch_off, &request->no_demangle, NULL},
        {0},
    };
    flags_parse(argc, argv, usage, (const struct flag *[]){own, cuts, names, NULL}, &request->logs);
    trace_request_complete(request);
}
