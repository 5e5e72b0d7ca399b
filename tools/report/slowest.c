#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/output/labels.h"
#include "tools/output/waits.h"
#include "tools/report/marks.h"
#include "tools/report/report.h"

#include <stdlib.h>

struct slow_call {
    struct call call;
    const struct thread *thread;
    uint32_t stack;
    struct waits waits;
    bool is_trigger;
    char *detail, *values; /* For people, and as JSON; or NULL. */
};

/* Candidates gather until there are twice as many as wanted, and then the faster half goes. */
struct search {
    const struct slowest *request;
    const struct trigger **triggers; /* By log, where only its call and those inside compete. */
    uint64_t least;                  /* What a call must last to be a candidate. */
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
    if (left->is_trigger != right->is_trigger)
        return ORDER(right->is_trigger, left->is_trigger);
    if (duration(&left->call) != duration(&right->call))
        return ORDER(duration(&right->call), duration(&left->call));
    if (left->thread != right->thread)
        return ORDER(left->thread, right->thread);
    if (left->call.start != right->call.start)
        return ORDER(left->call.start, right->call.start);
    return ORDER(left->call.depth, right->call.depth);
}

static void free_texts(struct slow_call *slow)
{
    free(slow->detail);
    free(slow->values);
}

static void keep_slowest(struct search *search)
{
    if (search->count)
        qsort(search->calls, search->count, sizeof *search->calls, slowest_first);
    while (search->count > search->request->count)
        free_texts(&search->calls[--search->count]);
    if (search->count == search->request->count)
        search->least = duration(&search->calls[search->count - 1].call) + 1;
}

static void add_candidate(struct search *search, const struct batch *batch, const struct call *call,
                          uint32_t stack, bool is_trigger)
{
    struct slow_call slow = {*call, batch->thread, stack, call_extra(batch, call)->total,
                             .is_trigger = is_trigger};
    if (call_has_payloads(batch, call)) {
        struct text detail = {0}, values = {0};
        text_payloads(&detail, batch, call);
        text_values_json(&values, batch, call);
        slow.detail = text_string(&detail);
        slow.values = text_string(&values);
    }
    ARRAY_ADD(search->calls, search->count) = slow;
    if (search->count / 2 == search->request->count)
        keep_slowest(search);
}

static bool is_inside(const struct trigger *trigger, const struct call *call)
{
    /* The file may start and end with the slow call, and its callers are then clipped to it. */
    bool is_caller = call->flags & CALL_CLIPPED_START && call->end == trigger->end &&
                     call->start == trigger->start;
    return call->start >= trigger->start && call->end <= trigger->end && !is_caller;
}

static bool is_call_of(const struct trigger *trigger, const struct call *call)
{
    return call->function == trigger->function && call->start >= trigger->start &&
           call->end <= trigger->end &&
           (call->start == trigger->start || call->end == trigger->end);
}

static void take(void *context, struct batch *batch)
{
    struct search *search = context;
    const bool *wanted = search->request->wanted;
    const struct trigger *trigger = search->triggers[batch->thread->log];
    if (trigger && trigger->thread != batch->thread)
        return;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        uint32_t stack = stacks_enter(&search->stacks, call->depth, call->function);
        bool is_trigger = trigger && is_call_of(trigger, call);
        if (trigger && !is_trigger && !is_inside(trigger, call))
            continue;
        if (is_trigger || (duration(call) >= search->least && (!wanted || wanted[call->function])))
            add_candidate(search, batch, call, stack, is_trigger);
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
    CPU_TIME,
    BLOCKED_TIME,
    PREEMPTED_TIME,
    FAULT_COUNT,
    MAJOR_FAULT_COUNT,
    ASSUMED_TIME,
    ESTIMATED,
    SELF_ESTIMATED,
    HOLDS_STALL,
    CALLS_PARTIAL,
    ARGUMENTS,
    COLUMN_TOTAL
};

static unsigned marks_of_call(const struct call *call, const struct function *function)
{
    return marks_of_function(function) | (call->flags & CALL_LOWER_BOUND ? MARK_LOWER_BOUND : 0) |
           (call->flags & CALL_ESTIMATED        ? MARK_ESTIMATED
            : call->flags & CALL_ESTIMATED_SELF ? MARK_ESTIMATED_SELF
                                                : 0) |
           (call->flags & CALL_HOLDS_STALL ? MARK_STALL : 0);
}

static void fill_waits(struct cell *cells, const struct slow_call *slow)
{
    const struct waits *waits = &slow->waits;
    cells[CPU_TIME].number = duration(&slow->call) - waits_time(waits);
    cells[BLOCKED_TIME].number = waits->blocked;
    cells[PREEMPTED_TIME].number = waits->preempted;
    cells[FAULT_COUNT].number = waits->faults;
    cells[MAJOR_FAULT_COUNT].number = waits->major_faults;
    cells[ASSUMED_TIME].number = waits->assumed;
    for (size_t i = CPU_TIME; i <= ASSUMED_TIME; i++)
        cells[i].absent = !slow->thread->has_waits;
}

/* Returns its marks. */
static unsigned write_row(struct sheet *sheet, const struct trace *trace,
                          const struct search *search, const struct slow_call *slow)
{
    char *const *lines = search->request->lines;
    const struct call *call = &slow->call;
    const struct function *function = &trace->functions[call->function];
    unsigned marks = marks_of_call(call, function);
    const struct stack *stacks = search->stacks.items;
    struct text label = {0}, callers = {0};
    size_t width = sheet_room(sheet);
    text_frame(&label, trace, search->names, width, call->function, lines);
    if (slow->detail)
        text_format(&label, " (%s)", slow->detail);
    text_call_flags(&label, call);
    text_marks(&label, marks & ~(MARK_LOWER_BOUND | MARK_ESTIMATED), function);
    text_waits(&label, &slow->waits, duration(call));
    for (uint32_t i = stacks[slow->stack].parent; i != NO_STACK; i = stacks[i].parent) {
        text_frame(&callers, trace, search->names, room_after(width, strlen("  from ")),
                   stacks[i].function, lines);
        text_add(&callers, "", 1);
    }

    struct cell cells[COLUMN_TOTAL] = {
        [FUNCTION].text = bytes_of(function->name),
        [DURATION].number = duration(call),
        [SELF_TIME].number = call->self,
        [START].number = call->start,
        [PID].number = (uint32_t)slow->thread->pid,
        [TID].number = (uint32_t)slow->thread->tid,
        [THREAD].text = bytes_of(slow->thread->name),
        [DETAIL] = cell_of(slow->detail),
        [CLIPPED].number = call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END),
        [PARTIAL].number = function->partial,
        [SOURCE] = cell_of(lines ? lines[call->function] : NULL),
        [LABEL].text = {label.start, label.size},
        [CALLERS].text = {callers.start, callers.size},
        [LOWER_BOUND].number = !!(call->flags & CALL_LOWER_BOUND),
        [ESTIMATED].number = marks & MARK_ESTIMATED,
        [SELF_ESTIMATED].number = marks & (MARK_ESTIMATED | MARK_ESTIMATED_SELF),
        [HOLDS_STALL].number = marks & MARK_STALL,
        [CALLS_PARTIAL].number = function->calls_partial,
        [ARGUMENTS].text = bytes_of(slow->values ? slow->values : "{}"),
    };
    fill_waits(cells, slow);
    sheet_row(sheet, cells);
    text_free(&label);
    text_free(&callers);
    return marks;
}

void report_slowest(struct sheet *sheet, const struct trace *trace, const struct slowest *slowest)
{
    struct search search = {slowest,
                            .triggers = array_new(trace->log_count, sizeof(struct trigger *))};
    for (size_t i = 0; slowest->keeps_to_triggers && i < trace->trigger_count; i++)
        search.triggers[trace->triggers[i].thread->log] = &trace->triggers[i];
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
        [SOURCE] = {NULL, slowest->lines ? "source" : NULL, COLUMN_TEXT},
        [LABEL] = {"function", NULL, COLUMN_TEXT},
        [CALLERS] = {"callers", "callers", COLUMN_LIST},
        [LOWER_BOUND] = {NULL, "lower_bound", COLUMN_FLAG},
        [CPU_TIME] = {NULL, "cpu_ns", COLUMN_DURATION},
        [BLOCKED_TIME] = {NULL, "blocked_ns", COLUMN_DURATION},
        [PREEMPTED_TIME] = {NULL, "preempted_ns", COLUMN_DURATION},
        [FAULT_COUNT] = {NULL, "faults", COLUMN_COUNT},
        [MAJOR_FAULT_COUNT] = {NULL, "major_faults", COLUMN_COUNT},
        [ASSUMED_TIME] = {NULL, "estimated_blocked_ns", COLUMN_DURATION},
        [ESTIMATED] = {NULL, "estimated", COLUMN_FLAG},
        [SELF_ESTIMATED] = {NULL, "self_estimated", COLUMN_FLAG},
        [HOLDS_STALL] = {NULL, "stall", COLUMN_FLAG},
        [CALLS_PARTIAL] = {NULL, "dropped_callees", COLUMN_FLAG},
        [ARGUMENTS] = {NULL, "args", COLUMN_JSON},
    };
    sheet_start(sheet, columns, COLUMN_TOTAL, trace, NULL);
    if (sheet->width)
        search.names = fit_function_names(trace->functions, trace->function_count, NULL);
    unsigned marks = 0;
    for (size_t i = 0; i < search.count; i++) {
        marks |= write_row(sheet, trace, &search, &search.calls[i]);
        free_texts(&search.calls[i]);
    }
    explain_marks(sheet, marks);
    if (slowest->keeps_to_triggers && trace->trigger_count)
        sheet_footnote(sheet, "These are a trigger's slow call and the calls inside it; with "
                              "--only '*' all compete.");
    sheet_end(sheet);

    fitted_names_free(search.names);
    stacks_free(&search.stacks);
    free(search.calls);
    free(search.triggers);
}
