/* luge report */
#include "tools/report/report.h"

#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/report/lines.h"
#include "tools/report/sides.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { EXIT_REGRESSION = 3 };

static const struct usage usage = {
    "luge report [LOG...] [OPTIONS]",
    "Prints each function's calls, total and self time, median, 99th percentile and maximum,\n"
    "and how much of the total it was running, blocked and preempted.",
    "  luge report luge.xray --sort self --top 20\n"
    "  luge report luge.xray --slowest 5 --only handle_request\n"
    "  luge report luge.xray --by 'request->path'\n"
    "  luge report after.xray --diff before.xray\n"
    "  luge report new-*.xray --diff 'old-*.xray' --fail-above 20\n",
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

static const char *flag_percent(const struct flag *flag, const char *text)
{
    char *end;
    double percent = *(double *)flag->target = strtod(text, &end);
    bool is_number = end > text && !end[*end == '%'] && isfinite(percent) && percent >= 0;
    return is_number ? NULL : "a percentage, such as 10";
}

/* Whether the user has said which calls are of interest. */
static bool picks_calls(const struct trace_request *request)
{
    return request->under.count || request->threads.count || request->from.given ||
           request->to.given;
}

/* As a value is named in a log: without blanks, and without the suffix that gave its format. */
static char *name_of_expression(const char *expression)
{
    struct text name = {0};
    for (const char *at = expression; *at && *at != '/'; at++)
        text_add(&name, at, !isspace((unsigned char)*at));
    return text_string(&name);
}

static _Noreturn void refuse_expression(const struct groups *groups)
{
    struct text names = {0};
    for (size_t i = 0; i < groups->other_name_count; i++)
        text_format(&names, "%s%s", i ? ", " : "there are ", groups->other_names[i]);
    fail(EXIT_FAILURE, "--by: no call has a value named '%s'; %s", groups->name,
         names.size ? text_string(&names) : "`luge record --args GLOB` records values");
}

int report_command(int argc, char **argv)
{
    struct sides sides = {0};
    struct summary summary = {.order = ORDER_UNSTATED};
    const char *output = NULL, *by = NULL;
    uint64_t slowest = 0;
    double limit = NAN;
    int format = SHEET_TEXT;
    bool skip_list = false, lines = false, tree = false;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here; default: standard output"},
        {"format f", SHEET_FORMATS, flag_choice, &format, "Default: text"},
        {"sort s", REPORT_ORDERS, flag_choice, &summary.order,
         "Default: total; with --diff, effect"},
        {"top", "N", flag_positive, &summary.top, "Print only the first N rows"},
        {"tree", NULL, flag_switch, &tree, "A row for each call stack"},
        {"by", "EXPR", flag_text, &by, "A row for each value of this argument, from --args"},
        {"slowest", "N", flag_positive, &slowest, "The N slowest single calls, with their callers"},
        DIFF_FLAGS(sides),
        {"all", NULL, flag_switch, &summary.keeps_noise,
         "With --diff, also the changes within the noise"},
        {"fail-above", "PERCENT", flag_percent, &limit,
         "With --diff, exit with 3 if a function is this much slower"},
        {"lines", NULL, flag_switch, &lines, "Add source files and lines; needs -g"},
        {"skip-list", NULL, flag_switch, &skip_list,
         "List what the budget switched off, for skip=@FILE"},
        {0},
    };
    trace_request_parse(&sides.request, argc, argv, &usage, flags);
    bool is_diff = sides.other_logs.count;
    if ((slowest > 0) + skip_list + (tree || is_diff) > 1)
        fail(EXIT_USAGE, "give only one of --slowest, --skip-list, and --tree or --diff");
    if (by && (slowest || skip_list || tree))
        fail(EXIT_USAGE, "--by does not go with --slowest, --skip-list or --tree");
    if (summary.order == ORDER_UNSTATED)
        summary.order = is_diff ? ORDER_BY_EFFECT : TOTAL;
    if (!is_diff && (summary.order == ORDER_BY_EFFECT || summary.keeps_noise || !isnan(limit)))
        fail(EXIT_USAGE, "--sort effect, --all and --fail-above need --diff OTHER");
    if ((slowest || skip_list) && (summary.top || summary.order != TOTAL))
        fail(EXIT_USAGE,
             "--top and --sort do not go with --slowest or --skip-list; leave them out");

    /* A slow call's callers are wanted even if they are not the functions asked for. */
    struct words only = sides.request.only;
    if (slowest)
        sides.request.only = (struct words){0};

    sides_open(&sides);
    struct trace *trace = sides.trace;
    if (summary.order >= CPU && summary.order <= PREEMPTED)
        sides_need_waits(&sides, "this --sort");
    bool *wanted = NULL;
    if (slowest && only.count && !(wanted = trace_match(trace, only, "only")))
        exit(EXIT_FAILURE);
    summary.lines = lines ? lines_find(trace, sides.request.debug_dirs, 0) : NULL;

    char *value_name = by ? name_of_expression(by) : NULL;
    struct comparison comparison = {trace, sides.other, .by_stack = tree, .wants_percentiles = true,
                                    .groups.name = value_name};
    struct sheet sheet = {.format = format, .destination = sides_output(&sides, output)};
    if (!sides.request.full_names && !sides.request.no_demangle && format == SHEET_TEXT)
        sheet.width = destination_width(sheet.destination);
    if (skip_list) {
        write_skip_list(sheet.destination, trace);
    } else if (slowest) {
        report_slowest(&sheet, trace,
                       &(struct slowest){slowest, wanted,
                                         !only.count && !picks_calls(&sides.request),
                                         summary.lines});
    } else {
        comparison_measure(&comparison);
        if (by && !comparison.count)
            refuse_expression(&comparison.groups);
        summary.comparison = &comparison;
        report_summary(&sheet, &summary);
    }
    destination_close(sheet.destination);
    int status =
        !isnan(limit) && say_regressions(&comparison, limit) ? EXIT_REGRESSION : EXIT_SUCCESS;
    comparison_free(&comparison);
    free(value_name);
    free(wanted);
    lines_free(summary.lines, trace->function_count);
    sides_close(&sides);
    return status;
}
