#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/output/labels.h"
#include "tools/report/report.h"

#include <stdlib.h>

struct view {
    const struct summary *summary;
    struct function *functions; /* Of both traces. */
    size_t function_count;
    struct stacks stacks;
    struct profile ours, other;
};

static int by_raw_name(const void *a, const void *b, void *functions)
{
    const struct function *all = functions;
    return strcmp(all[*(const uint32_t *)a].raw_name, all[*(const uint32_t *)b].raw_name);
}

static uint32_t *numbers_below(size_t count)
{
    uint32_t *numbers = array_new(count, sizeof *numbers);
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = i;
    return numbers;
}

/* Addresses change from one build to the next, so a symbol is all that pairs functions. Each gets
 * the number of the first that shares its symbol. */
static uint32_t *pair_functions(struct view *view)
{
    uint32_t *sorted = numbers_below(view->function_count);
    uint32_t *first = numbers_below(view->function_count);
    qsort_r(sorted, view->function_count, sizeof *sorted, by_raw_name, view->functions);
    for (size_t start = 0, end; start < view->function_count; start = end) {
        uint32_t lowest = sorted[start];
        for (end = start; end < view->function_count &&
                          !by_raw_name(&sorted[start], &sorted[end], view->functions);
             end++)
            lowest = sorted[end] < lowest ? sorted[end] : lowest;
        for (size_t i = start; i < end; i++) {
            first[sorted[i]] = lowest;
            view->functions[lowest].partial |= view->functions[sorted[i]].partial;
        }
    }
    free(sorted);
    return first;
}

static void measure(struct view *view)
{
    const struct trace *trace = view->summary->trace, *other = view->summary->other;
    view->function_count = trace->function_count + (other ? other->function_count : 0);
    view->functions = array_new(view->function_count, sizeof *view->functions);
    for (size_t i = 0; i < view->function_count; i++)
        view->functions[i] = other && i >= trace->function_count
                                 ? other->functions[i - trace->function_count]
                                 : trace->functions[i];

    uint32_t *pairs = other ? pair_functions(view) : NULL;
    view->ours = (struct profile){.stacks = view->summary->tree ? &view->stacks : NULL,
                                  .renumbered = pairs,
                                  .percentiles = true};
    view->other = view->ours;
    profile_measure(&view->ours, trace);
    if (other) {
        view->other.renumbered = pairs + trace->function_count;
        profile_measure(&view->other, other);
    }
    free(pairs);
}

static uint32_t function_of(const struct view *view, uint32_t number)
{
    return view->summary->tree ? view->stacks.items[number].function : number;
}

/* Without another trace, a figure's change is the figure itself. */
static uint64_t weight(const struct view *view, uint32_t number)
{
    if (view->summary->order == ORDER_BY_NAME)
        return 0;
    uint64_t ours = profile_figures(&view->ours, number)->of[view->summary->order];
    uint64_t other = profile_figures(&view->other, number)->of[view->summary->order];
    return ours > other ? ours - other : other - ours;
}

static int by_weight(const void *a, const void *b, void *context)
{
    const struct view *view = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    uint64_t left_weight = weight(view, left), right_weight = weight(view, right);
    if (left_weight != right_weight)
        return left_weight < right_weight ? 1 : -1;
    int order = strcmp(view->functions[function_of(view, left)].name,
                       view->functions[function_of(view, right)].name);
    return order ? order : ORDER(left, right);
}

static bool has_calls(const struct view *view, uint32_t number)
{
    return profile_figures(&view->ours, number)->of[CALLS] ||
           profile_figures(&view->other, number)->of[CALLS];
}

/* The heaviest rows, and in a tree their ancestors. */
static bool *choose(const struct view *view, const uint32_t *sorted, size_t count)
{
    bool *chosen = array_new(count, sizeof *chosen);
    uint64_t left = view->summary->top ? view->summary->top : count;
    for (size_t i = 0; i < count && left; i++) {
        if (!has_calls(view, sorted[i]))
            continue;
        left--;
        for (uint32_t number = sorted[i]; number != NO_STACK && !chosen[number];
             number = view->summary->tree ? view->stacks.items[number].parent : NO_STACK)
            chosen[number] = true;
    }
    return chosen;
}

/* Each measure has three columns: its own, the other trace's, and the change. */
enum { OURS, OTHER, CHANGE, SIDES };
enum {
    FUNCTION,
    DEPTH,
    FIGURES,
    CLIPPED = FIGURES + MEASURE_COUNT * SIDES,
    PARTIAL,
    SYMBOL,
    LABEL,
    SOURCE,
    COLUMN_TOTAL
};

static void define_columns(struct column *columns, const struct summary *summary)
{
    static const char *const names[MEASURE_COUNT][3] = {
        {"calls", "calls", "other_calls"},    {"total", "total_ns", "other_total_ns"},
        {"self", "self_ns", "other_self_ns"}, {"median", "median_ns", "other_median_ns"},
        {"p99", "p99_ns", "other_p99_ns"},    {"max", "max_ns", "other_max_ns"},
    };
    columns[FUNCTION] = (struct column){NULL, "function", COLUMN_TEXT};
    columns[DEPTH] = (struct column){NULL, summary->tree ? "depth" : NULL, COLUMN_NUMBER};
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        struct column *sides = &columns[FIGURES + i * SIDES];
        enum column_kind kind = i == CALLS ? COLUMN_COUNT : COLUMN_DURATION;
        sides[OURS] = (struct column){names[i][0], names[i][1], kind};
        if (summary->other) {
            sides[OTHER] = (struct column){NULL, names[i][2], kind};
            sides[CHANGE] = (struct column){
                "change", NULL, i == CALLS ? COLUMN_COUNT_CHANGE : COLUMN_DURATION_CHANGE};
        }
    }
    columns[CLIPPED] = (struct column){NULL, "clipped_calls", COLUMN_COUNT};
    columns[PARTIAL] = (struct column){NULL, "partial", COLUMN_FLAG};
    columns[SYMBOL] = (struct column){NULL, "symbol", COLUMN_TEXT};
    columns[LABEL] = (struct column){"function", NULL, COLUMN_TEXT};
    columns[SOURCE] = (struct column){NULL, summary->lines ? "source" : NULL, COLUMN_TEXT};
}

static void fill_cells(struct cell *cells, const struct view *view, uint32_t number,
                       struct text *label)
{
    const struct figures *ours = profile_figures(&view->ours, number);
    const struct figures *other = profile_figures(&view->other, number);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        struct cell *sides = &cells[FIGURES + i * SIDES];
        bool needs_calls = i >= MEDIAN;
        sides[OURS] = (struct cell){ours->of[i], .absent = needs_calls && !ours->of[CALLS]};
        sides[OTHER] = (struct cell){other->of[i], .absent = needs_calls && !other->of[CALLS]};
        sides[CHANGE] = (struct cell){ours->of[i] - other->of[i],
                                      .absent = sides[OURS].absent || sides[OTHER].absent};
    }

    const struct summary *summary = view->summary;
    uint32_t index = function_of(view, number);
    const struct function *function = &view->functions[index];
    const char *line =
        summary->lines && index < summary->trace->function_count ? summary->lines[index] : NULL;
    uint32_t depth = summary->tree ? view->stacks.items[number].depth : 0;
    label->size = 0;
    text_indent(label, depth);
    text_label(label, function);
    if (ours->clipped || other->clipped)
        text_put(label, " [clipped]");
    if (line)
        text_format(label, "  %s", line);

    cells[FUNCTION].text = bytes_of(function->name);
    cells[DEPTH].number = depth;
    cells[CLIPPED].number = ours->clipped + other->clipped;
    cells[PARTIAL].number = function->partial;
    cells[SYMBOL].text = bytes_of(function->raw_name);
    cells[LABEL].text = (struct bytes){label->start, label->size};
    cells[SOURCE] = cell_of(line);
}

static void write_rows(struct sheet *sheet, const struct view *view, const uint32_t *numbers,
                       const bool *chosen, size_t count)
{
    struct column columns[COLUMN_TOTAL] = {0};
    define_columns(columns, view->summary);
    sheet_start(sheet, columns, COLUMN_TOTAL, view->summary->trace, view->summary->other);

    struct text label = {0};
    bool any_partial = false, any_clipped = false;
    for (size_t i = 0; i < count; i++) {
        if (!chosen[numbers[i]])
            continue;
        struct cell cells[COLUMN_TOTAL] = {0};
        fill_cells(cells, view, numbers[i], &label);
        sheet_row(sheet, cells);
        any_partial |= cells[PARTIAL].number;
        any_clipped |= cells[CLIPPED].number;
    }
    text_free(&label);
    if (any_partial)
        sheet_footnote(sheet, PARTIAL_FOOTNOTE);
    if (any_clipped)
        sheet_footnote(sheet, "[clipped] A call began before the trace or ended after it: only "
                              "the part inside counts.");
    sheet_end(sheet);
}

void report_summary(struct sheet *sheet, const struct summary *summary)
{
    struct view view = {.summary = summary};
    measure(&view);

    size_t count = summary->tree ? view.stacks.count : view.function_count;
    uint32_t *numbers = numbers_below(count);
    qsort_r(numbers, count, sizeof *numbers, by_weight, &view);
    bool *chosen = choose(&view, numbers, count);
    if (summary->tree)
        stacks_nest(&view.stacks, numbers);
    write_rows(sheet, &view, numbers, chosen, count);

    free(chosen);
    free(numbers);
    profile_free(&view.ours);
    profile_free(&view.other);
    stacks_free(&view.stacks);
    free(view.functions);
}
