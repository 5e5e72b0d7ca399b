/* `luge account` */
#include "tools/base/array.h"
#include "tools/commands.h"
#include "tools/report/lines.h"
#include "tools/stats/statistics.h"
#include "tools/xray/common.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum format { TEXT, CSV };
enum { SORT_BY_ID = STAT_NONE, SORT_BY_NAME = STAT_SUM + 1 };

struct account {
    struct statistics statistics;
    uint64_t clipped_calls;
    /* For --recursive-calls-only. */
    struct open_call {
        struct call call;
        bool waiting;
    } *stack;
    size_t depth;
    uint32_t *outermost; /* For each function, the depth of its outermost open call plus 1. */
};

struct row {
    uint32_t function, id;
    double key;
    char *name;
};

static const struct usage usage = {
    "luge account [LOG...] [OPTIONS]",
    "Prints each function's calls and their durations in seconds, as llvm-xray does.",
    "  luge account luge.xray --sort sum --sortorder dsc --top 10\n",
};

static void count_calls(void *context, struct batch *batch)
{
    struct account *account = context;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        if (is_whole(call))
            count_call(&account->statistics, call->function, call);
        else
            account->clipped_calls++;
    }
}

static void unwind(struct account *account, size_t depth)
{
    for (; account->depth > depth; account->depth--) {
        uint32_t *outermost = &account->outermost[account->stack[account->depth - 1].call.function];
        *outermost = *outermost == account->depth ? 0 : *outermost;
    }
}

/* A call is recursive if it lies inside another of its function, or holds one. */
static void count_recursive_calls(void *context, struct batch *batch)
{
    struct account *account = context;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        unwind(account, call->depth);
        uint32_t *outermost = &account->outermost[call->function];
        struct open_call open = {*call, !*outermost};
        ARRAY_ADD(account->stack, account->depth) = open;
        if (!*outermost) {
            *outermost = (uint32_t)account->depth;
            continue;
        }
        struct open_call *outer = &account->stack[*outermost - 1];
        if (outer->waiting && is_whole(&outer->call))
            count_call(&account->statistics, call->function, &outer->call);
        outer->waiting = false;
        if (is_whole(call))
            count_call(&account->statistics, call->function, call);
    }
}

static int by_key(const void *left, const void *right, void *context)
{
    const struct row *a = left, *b = right;
    int order = a->name ? strcmp(a->name, b->name) : ORDER(a->key, b->key);
    order *= *(const int *)context ? -1 : 1;
    return order ? order : a->id != b->id ? ORDER(a->id, b->id) : ORDER(a->function, b->function);
}

static void add_quoted(struct text *out, const char *field)
{
    text_put(out, ",\"");
    for (; *field; field++) {
        text_add(out, "\"", *field == '"');
        text_add(out, field, 1);
    }
    text_put(out, "\"");
}

static void add_row(struct text *out, enum format format, uint32_t id, const double *values,
                    const char *place, const char *name)
{
    text_format(out, format == TEXT ? "%9" PRIu32 " %10.0f" : "%" PRIu32 ",%.0f", id,
                values[STAT_COUNT]);
    for (int statistic = STAT_MIN; statistic <= STAT_SUM; statistic++) {
        text_put(out, format == CSV           ? ","
                      : statistic == STAT_MIN ? " ["
                      : statistic == STAT_SUM ? "] "
                                              : ", ");
        if (isnan(values[statistic]))
            text_put(out, format == TEXT ? "        -" : "");
        else
            text_format(out, format == TEXT ? "%9.6f" : "%e", values[statistic]);
    }
    if (format == TEXT) {
        text_format(out, "  %s: %s\n", place, name);
        return;
    }
    add_quoted(out, place);
    add_quoted(out, name);
    text_put(out, "\n");
}

struct layout {
    int format, sort, descending;
    uint64_t top;
};

static size_t list_rows(const struct trace *trace, const struct trace_request *request,
                        const struct statistics *statistics, struct layout layout, struct row *rows)
{
    size_t count = 0;
    for (uint32_t i = 0; i < trace->function_count; i++) {
        if (!statistic_in_units(statistics, i, STAT_COUNT, 1))
            continue;
        struct row *row = &rows[count++];
        *row = (struct row){i, trace->functions[i].id, trace->functions[i].id, NULL};
        if (layout.sort == SORT_BY_NAME) {
            struct text name = {0};
            add_whole_name(&name, &trace->functions[i], request);
            row->name = text_string(&name);
        } else if (layout.sort != SORT_BY_ID) {
            row->key = (double)statistics_get(statistics, i, layout.sort);
        }
    }
    qsort_r(rows, count, sizeof *rows, by_key, &layout.descending);
    for (size_t i = 0; i < count; i++)
        free(rows[i].name);
    return count;
}

static void print_table(const struct trace *trace, const struct trace_request *request,
                        const struct statistics *statistics, struct layout layout,
                        struct destination *destination)
{
    struct row *rows = array_new(trace->function_count, sizeof *rows);
    size_t count = list_rows(trace, request, statistics, layout, rows);
    char **lines = lines_find(trace, request->debug_dirs, LINES_AS_LLVM_XRAY | LINES_QUIETLY);
    struct text out = {0}, place = {0}, name = {0};
    if (layout.format == TEXT)
        text_format(
            &out, "Functions with latencies: %zu\n%9s %10s [%9s, %9s, %9s, %9s, %9s] %9s  %-12s\n",
            count, "funcid", "count", "min", "med", "90p", "99p", "max", "sum", "function");
    else
        text_put(&out, "funcid,count,min,median,90%ile,99%ile,max,sum,debug,function\n");
    for (const struct row *row = rows;
         row < rows + (layout.top && layout.top < count ? layout.top : count); row++) {
        const struct function *function = &trace->functions[row->function];
        const char *line = lines[row->function];
        double values[STAT_SUM + 1];
        for (int statistic = STAT_COUNT; statistic <= STAT_SUM; statistic++)
            values[statistic] =
                statistic_in_units(statistics, row->function, statistic, ticks_per_unit(trace));
        place.size = name.size = 0;
        text_printable(&place, bytes_of(line               ? basename(line)
                                        : function->module ? "<invalid>:0:0"
                                                           : "(unknown)"));
        add_whole_name(&name, function, request);
        add_row(&out, layout.format, row->id, values, text_string(&place), text_string(&name));
        destination_write_if_full(destination, &out);
    }
    destination_write(destination, &out);
    text_free(&out);
    text_free(&place);
    text_free(&name);
    lines_free(lines, trace->function_count);
    free(rows);
}

/* llvm-xray's default, which a script may spell out, is -1. */
static const char *flag_top(const struct flag *flag, const char *text)
{
    return flag_count(flag, strcmp(text, "-1") ? text : "0");
}

int account_command(int argc, char **argv)
{
    struct trace_request request = {0};
    struct layout layout = {0};
    const char *output = NULL;
    bool recursive_only = false;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here, not to standard output"},
        {"format f", "text|csv", flag_choice, &layout.format, "Default: text"},
        {"sort s", "funcid|" STATISTIC_NAMES "|func", flag_choice, &layout.sort, "Default: funcid"},
        {"sortorder r", "asc|dsc", flag_choice, &layout.descending, "Default: asc"},
        {"top p", "N", flag_top, &layout.top, "Print only the first N"},
        {"recursive-calls-only", NULL, flag_switch, &recursive_only,
         "Count only calls that take part in a recursion"},
        NEEDLESS_FLAGS(""),
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    struct destination *destination = destination_open(output, &request);
    struct trace *trace = open_in_ticks(&request);

    struct account account = {.outermost = array_new(trace->function_count, sizeof(uint32_t))};
    statistics_want_percentiles(&account.statistics);
    do {
        account.clipped_calls = 0;
        trace_walk(trace,
                   (struct consumer){NULL, recursive_only ? count_recursive_calls : count_calls,
                                     &account});
    } while (!statistics_settle(&account.statistics));
    say_left_out(account.clipped_calls);
    print_table(trace, &request, &account.statistics, layout, destination);
    destination_close(destination);
    statistics_free(&account.statistics);
    free(account.stack);
    free(account.outermost);
    trace_close(trace);
    return EXIT_SUCCESS;
}
