#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/output/labels.h"
#include "tools/report/report.h"

#include <stdlib.h>

struct slow_call {
    struct call call;
    const struct thread *thread;
    uint32_t stack;
    char *detail; /* Or NULL. */
};

/* Candidates gather until there are twice as many as wanted, and then the faster half goes. */
struct search {
    uint64_t wanted_count;
    const bool *wanted;
    uint64_t least; /* What a call must last to be a candidate. */
    struct slow_call *calls;
    size_t count;
    struct stacks stacks;
    struct fitted_names *names; /* NULL if rows may have any width. */
};

static uint64_t duration(const struct call *call)
{
    return call->end - call->start;
}

static int slowest_first(const void *a, const void *b)
{
    const struct slow_call *left = a, *right = b;
    if (duration(&left->call) != duration(&right->call))
        return ORDER(duration(&right->call), duration(&left->call));
    if (left->thread != right->thread)
        return ORDER(left->thread, right->thread);
    if (left->call.start != right->call.start)
        return ORDER(left->call.start, right->call.start);
    return ORDER(left->call.depth, right->call.depth);
}

static void keep_slowest(struct search *search)
{
    if (search->count)
        qsort(search->calls, search->count, sizeof *search->calls, slowest_first);
    while (search->count > search->wanted_count)
        free(search->calls[--search->count].detail);
    if (search->count == search->wanted_count)
        search->least = duration(&search->calls[search->count - 1].call) + 1;
}

static void add_candidate(struct search *search, const struct batch *batch, const struct call *call,
                          uint32_t stack)
{
    struct text detail = {0};
    text_payloads(&detail, batch, call);
    ARRAY_ADD(search->calls, search->count) = (struct slow_call){
        *call, batch->thread, stack, call->note_count ? text_string(&detail) : NULL};
    if (search->count / 2 == search->wanted_count)
        keep_slowest(search);
}

static void take(void *context, struct batch *batch)
{
    struct search *search = context;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        uint32_t stack = stacks_enter(&search->stacks, call->depth, call->function);
        if (duration(call) >= search->least && (!search->wanted || search->wanted[call->function]))
            add_candidate(search, batch, call, stack);
    }
}

static void text_frame(struct text *text, const struct trace *trace,
                       const struct fitted_names *names, size_t width, uint32_t function,
                       char *const *lines)
{
    text_fitted_label(text, &trace->functions[function], names, width);
    if (lines && lines[function])
        text_format(text, "  %s", lines[function]);
}

enum {
    FUNCTION,
    DURATION,
    SELF_TIME,
    START,
    PID,
    TID,
    THREAD,
    DETAIL,
    CLIPPED,
    PARTIAL,
    SOURCE,
    LABEL,
    CALLERS,
    LOWER_BOUND,
    COLUMN_TOTAL
};

static void write_row(struct sheet *sheet, const struct trace *trace, const struct search *search,
                      const struct slow_call *slow, char *const *lines)
{
    const struct call *call = &slow->call;
    const struct stack *stacks = search->stacks.items;
    struct text label = {0}, callers = {0};
    size_t width = sheet_room(sheet);
    text_frame(&label, trace, search->names, width, call->function, lines);
    if (slow->detail)
        text_format(&label, " (%s)", slow->detail);
    text_call_flags(&label, call);
    for (uint32_t i = stacks[slow->stack].parent; i != NO_STACK; i = stacks[i].parent) {
        text_frame(&callers, trace, search->names, room_after(width, strlen("  from ")),
                   stacks[i].function, lines);
        text_add(&callers, "", 1);
    }

    struct cell cells[COLUMN_TOTAL] = {
        [FUNCTION].text = bytes_of(trace->functions[call->function].name),
        [DURATION].number = duration(call),
        [SELF_TIME].number = call->self,
        [START].number = call->start,
        [PID].number = (uint32_t)slow->thread->pid,
        [TID].number = (uint32_t)slow->thread->tid,
        [THREAD].text = bytes_of(slow->thread->name),
        [DETAIL] = cell_of(slow->detail),
        [CLIPPED].number = call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END),
        [PARTIAL].number = trace->functions[call->function].partial,
        [SOURCE] = cell_of(lines ? lines[call->function] : NULL),
        [LABEL].text = {label.start, label.size},
        [CALLERS].text = {callers.start, callers.size},
        [LOWER_BOUND].number = !!(call->flags & CALL_LOWER_BOUND),
    };
    sheet_row(sheet, cells);
    text_free(&label);
    text_free(&callers);
}

void report_slowest(struct sheet *sheet, const struct trace *trace, uint64_t count,
                    const bool *wanted, char *const *lines)
{
    struct search search = {.wanted_count = count, .wanted = wanted};
    trace_walk(trace, (struct consumer){.take = take, .context = &search});
    keep_slowest(&search);

    const struct column columns[COLUMN_TOTAL] = {
        [FUNCTION] = {NULL, "function", COLUMN_TEXT},
        [DURATION] = {"time", "duration_ns", COLUMN_DURATION},
        [SELF_TIME] = {"self", "self_ns", COLUMN_DURATION},
        [START] = {"start", "start_ns", COLUMN_MOMENT},
        [PID] = {NULL, "pid", COLUMN_NUMBER},
        [TID] = {"thread", "tid", COLUMN_NUMBER},
        [THREAD] = {NULL, "thread", COLUMN_TEXT},
        [DETAIL] = {NULL, "detail", COLUMN_TEXT},
        [CLIPPED] = {NULL, "clipped", COLUMN_FLAG},
        [PARTIAL] = {NULL, "partial", COLUMN_FLAG},
        [SOURCE] = {NULL, lines ? "source" : NULL, COLUMN_TEXT},
        [LABEL] = {"function", NULL, COLUMN_TEXT},
        [CALLERS] = {"callers", "callers", COLUMN_LIST},
        [LOWER_BOUND] = {NULL, "lower_bound", COLUMN_FLAG},
    };
    sheet_start(sheet, columns, COLUMN_TOTAL, trace, NULL);
    if (sheet->width)
        search.names = fit_function_names(trace->functions, trace->function_count, NULL);
    bool any_partial = false, any_lower_bound = false;
    for (size_t i = 0; i < search.count; i++) {
        write_row(sheet, trace, &search, &search.calls[i], lines);
        any_partial |= trace->functions[search.calls[i].call.function].partial;
        any_lower_bound |= search.calls[i].call.flags & CALL_LOWER_BOUND;
        free(search.calls[i].detail);
    }
    if (any_partial)
        sheet_footnote(sheet, PARTIAL_FOOTNOTE);
    if (any_lower_bound)
        sheet_footnote(sheet, LOWER_BOUND_FOOTNOTE);
    sheet_end(sheet);

    fitted_names_free(search.names);
    stacks_free(&search.stacks);
    free(search.calls);
}
