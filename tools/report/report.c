/* luge report */
#include "tools/report/report.h"

#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/report/lines.h"

#include <stdlib.h>

static const struct usage usage = {
    "luge report [LOG...] [OPTIONS]",
    "Prints each function's calls, total and self time, median, 99th percentile and maximum.",
    "  luge report luge.xray --sort self --top 20\n"
    "  luge report luge.xray --slowest 5 --only handle_request\n"
    "  luge report after.xray --diff before.xray\n",
};

/* One glob a line, each of which matches only that symbol. */
static void write_skip_list(struct destination *destination, const struct trace *trace)
{
    struct text list = {0};
    for (size_t i = 0; i < trace->function_count; i++) {
        if (!trace->functions[i].partial)
            continue;
        for (const char *at = trace->functions[i].raw_name; *at; at++) {
            if ((unsigned char)*at < ' ' || *at == 0x7f)
                text_put(&list, "?");
            else if (strchr("*?[# ", *at))
                text_format(&list, "[%c]", *at);
            else
                text_format(&list, *at == '\\' ? "\\%c" : "%c", *at);
        }
        text_put(&list, "\n");
    }
    if (!list.size)
        say("no budget switched a function off in this log, so the list is empty");
    destination_write(destination, &list);
    text_free(&list);
}

static struct trace *open_or_exit(const struct trace_request *request)
{
    struct trace *trace = trace_open(request);
    if (!trace)
        exit(EXIT_FAILURE);
    return trace;
}

static struct destination *open_output(const char *path, const struct trace_request *request,
                                       const struct trace_request *other)
{
    struct trace_request inputs = {.instr_map = request->instr_map};
    for (size_t i = 0; i < request->logs.count; i++)
        words_add(&inputs.logs, request->logs.items[i]);
    for (size_t i = 0; i < other->logs.count; i++)
        words_add(&inputs.logs, other->logs.items[i]);
    words_add(&inputs.logs, other->instr_map);
    struct destination *destination = destination_open(path, &inputs);
    free(inputs.logs.items);
    return destination;
}

int report_command(int argc, char **argv)
{
    struct trace_request request = {0};
    struct summary summary = {.order = TOTAL};
    struct words other_logs = {0};
    const char *output = NULL, *other_map = NULL;
    uint64_t slowest = 0;
    int format = SHEET_TEXT;
    bool skip_list = false, lines = false;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here; default: standard output"},
        {"format f", SHEET_FORMATS, flag_choice, &format, "Default: text"},
        {"sort s", REPORT_ORDERS, flag_choice, &summary.order, "Default: total"},
        {"top", "N", flag_positive, &summary.top, "Print only the first N rows"},
        {"tree", NULL, flag_switch, &summary.tree, "A row for each call stack"},
        {"slowest", "N", flag_positive, &slowest, "The N slowest single calls, with their callers"},
        {"diff", "OTHER", flag_words, &other_logs, "Show the change since this log"},
        {"diff-map", "FILE", flag_text, &other_map, "Names for OTHER, if not those of --instr_map"},
        {"lines", NULL, flag_switch, &lines, "Add source files and lines; needs -g"},
        {"skip-list", NULL, flag_switch, &skip_list,
         "List what the budget switched off, for skip=@FILE"},
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    if ((slowest > 0) + skip_list + (summary.tree || other_logs.count) > 1)
        fail(EXIT_USAGE, "give only one of --slowest, --skip-list, and --tree or --diff");

    if ((slowest || skip_list) && (summary.top || summary.order != TOTAL))
        fail(EXIT_USAGE,
             "--top and --sort do not go with --slowest or --skip-list; leave them out");

    struct trace_request other_request = request;
    other_request.logs = other_logs;
    other_request.instr_map = other_map ? other_map : request.instr_map;
    /* A slow call's callers are wanted even if they are not the functions asked for. */
    struct words only = request.only;
    if (slowest)
        request.only = (struct words){0};

    struct trace *trace = open_or_exit(&request);
    struct trace *other = other_logs.count ? open_or_exit(&other_request) : NULL;
    bool *wanted = NULL;
    if (slowest && only.count && !(wanted = trace_match(trace, only, "only")))
        exit(EXIT_FAILURE);
    summary.lines = lines ? lines_find(trace, request.debug_dirs, 0) : NULL;

    struct sheet sheet = {.format = format};
    sheet.destination = open_output(output, &request, &other_request);
    if (skip_list) {
        write_skip_list(sheet.destination, trace);
    } else if (slowest) {
        report_slowest(&sheet, trace, slowest, wanted, summary.lines);
    } else {
        summary.trace = trace;
        summary.other = other;
        report_summary(&sheet, &summary);
    }
    destination_close(sheet.destination);
    free(wanted);
    lines_free(summary.lines, trace->function_count);
    if (other)
        trace_close(other);
    trace_close(trace);
    return 0;
}
