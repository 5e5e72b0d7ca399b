/* The table of functions or of stacks. */
#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/output/labels.h"
#include "tools/report/report.h"

#include <math.h>
#include <stdlib.h>

/* Each measure has three columns: its own, the other trace's, and the change. */
enum { OURS, OTHER, CHANGE, SIDES };
enum {
    FUNCTION,
    DEPTH,
    FIGURES,
    CLIPPED = FIGURES + MEASURE_COUNT * SIDES,
    PARTIAL,
    SYMBOL,
    SOURCE,
    OTHER_PER_CALL,
    PER_CALL,
    PERCENT,
    NOISE,
    EFFECT,
    STALLED,
    OTHER_STALLED,
    WITHIN_NOISE,
    LOWER_BOUNDS,
    LABEL,
    COLUMN_TOTAL
};

static void define_change_columns(struct column *columns, bool in_text)
{
    columns[OTHER_PER_CALL] = (struct column){"before", "other_self_per_call_ns", COLUMN_MEAN};
    columns[PER_CALL] = (struct column){"after", "self_per_call_ns", COLUMN_MEAN};
    columns[PERCENT] = (struct column){"change", "change_percent", COLUMN_PERCENT_CHANGE};
    columns[NOISE] = (struct column){"noise", "noise_percent", COLUMN_PERCENT};
    columns[EFFECT] = (struct column){"effect", "effect_ns", COLUMN_DURATION_CHANGE};
    columns[STALLED] = (struct column){NULL, "stalled_ns", COLUMN_DURATION};
    columns[OTHER_STALLED] = (struct column){NULL, "other_stalled_ns", COLUMN_DURATION};
    columns[WITHIN_NOISE] = (struct column){NULL, "within_noise", COLUMN_FLAG};
    /* Text has room for either these or the measures. */
    size_t first = in_text ? FIGURES + CALLS * SIDES + CHANGE : OTHER_PER_CALL;
    for (size_t i = first; i < (in_text ? CLIPPED : LABEL); i++)
        columns[i].heading = NULL;
}

static void define_columns(struct column *columns, const struct summary *summary)
{
    static const char *const names[MEASURE_COUNT][3] = {
        {"calls", "calls", "other_calls"},    {"total", "total_ns", "other_total_ns"},
        {"self", "self_ns", "other_self_ns"}, {"median", "median_ns", "other_median_ns"},
        {"p99", "p99_ns", "other_p99_ns"},    {"max", "max_ns", "other_max_ns"},
    };
    const struct comparison *comparison = summary->comparison;
    columns[FUNCTION] = (struct column){NULL, "function", COLUMN_TEXT};
    columns[DEPTH] = (struct column){NULL, comparison->by_stack ? "depth" : NULL, COLUMN_NUMBER};
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        struct column *sides = &columns[FIGURES + i * SIDES];
        enum column_kind kind = i == CALLS ? COLUMN_COUNT : COLUMN_DURATION;
        sides[OURS] = (struct column){names[i][0], names[i][1], kind};
        if (comparison->other_trace) {
            sides[OTHER] = (struct column){NULL, names[i][2], kind};
            sides[CHANGE] = (struct column){
                "change", NULL, i == CALLS ? COLUMN_COUNT_CHANGE : COLUMN_DURATION_CHANGE};
        }
    }
    columns[CLIPPED] = (struct column){NULL, "clipped_calls", COLUMN_COUNT};
    columns[LOWER_BOUNDS] = (struct column){NULL, "lower_bound_calls", COLUMN_COUNT};
    columns[PARTIAL] = (struct column){NULL, "partial", COLUMN_FLAG};
    columns[SYMBOL] = (struct column){NULL, "symbol", COLUMN_TEXT};
    columns[SOURCE] = (struct column){NULL, summary->lines ? "source" : NULL, COLUMN_TEXT};
    columns[LABEL] = (struct column){"function", NULL, COLUMN_TEXT};
    if (comparison->other_trace)
        define_change_columns(columns, summary->order == ORDER_BY_EFFECT);
}

static void fill_measures(struct cell *cells, const struct comparison *comparison, uint32_t number)
{
    const struct profile *profiles[] = {[OURS] = &comparison->ours, [OTHER] = &comparison->other};
    for (int side = OURS; side <= (comparison->other_trace ? OTHER : OURS); side++) {
        bool has_calls = profile_get(profiles[side], number, CALLS);
        for (int i = 0; i < MEASURE_COUNT; i++)
            cells[FIGURES + i * SIDES + side] =
                (struct cell){.number = profile_get(profiles[side], number, i),
                              .absent = i >= MEDIAN && !has_calls};
        cells[CLIPPED].number += profile_get(profiles[side], number, CLIPPED_CALLS);
        cells[LOWER_BOUNDS].number += profile_get(profiles[side], number, LOWER_BOUND_CALLS);
    }
    for (struct cell *sides = cells + FIGURES; sides < cells + CLIPPED; sides += SIDES)
        sides[CHANGE] = (struct cell){.number = sides[OURS].number - sides[OTHER].number,
                                      .absent = sides[OURS].absent || sides[OTHER].absent};
}

static void fill_change(struct cell *cells, struct change change)
{
    cells[OTHER_PER_CALL] = cell_of_fraction(change.other);
    cells[PER_CALL] = cell_of_fraction(change.ours);
    cells[PERCENT] = cell_of_fraction(change_percent(change));
    cells[NOISE] =
        cell_of_fraction(isnan(change_percent(change)) ? NAN : 100 * change.noise / change.other);
    cells[EFFECT].number = (uint64_t)llround(change.effect);
    cells[STALLED].number = (uint64_t)llround(change.stalled);
    cells[OTHER_STALLED].number = (uint64_t)llround(change.other_stalled);
    cells[WITHIN_NOISE].number = !change.is_real;
}

struct labeller {
    struct fitted_names *names;
    size_t width;
    struct text label;
};

static struct fitted_names *fit_names_of_rows(const struct comparison *comparison,
                                              const uint32_t *numbers, size_t count)
{
    bool *shown = array_new(comparison->function_count, sizeof *shown);
    for (size_t i = 0; i < count; i++)
        shown[comparison_function(comparison, numbers[i])] = true;
    struct fitted_names *names =
        fit_function_names(comparison->functions, comparison->function_count, shown);
    free(shown);
    return names;
}

static void fill_names(struct cell *cells, const struct summary *summary, uint32_t number,
                       struct labeller *labeller)
{
    const struct comparison *comparison = summary->comparison;
    uint32_t index = comparison_function(comparison, number);
    const struct function *function = &comparison->functions[index];
    const char *line =
        summary->lines && index < comparison->trace->function_count ? summary->lines[index] : NULL;
    uint32_t depth = comparison->by_stack ? comparison->stacks.items[number].depth : 0;
    struct text *label = &labeller->label;
    static const char *const marks[2][2] = {{"", " [lower bound]"},
                                            {" [clipped]", " [clipped] [lower bound]"}};
    const char *mark = marks[!!cells[CLIPPED].number][!!cells[LOWER_BOUNDS].number];
    label->size = 0;
    text_indent(label, depth);
    text_fitted_label(label, function, labeller->names,
                      room_after(labeller->width, label->size + strlen(mark)));
    text_put(label, mark);
    if (line)
        text_format(label, "  %s", line);

    cells[FUNCTION].text = bytes_of(function->name);
    cells[DEPTH].number = depth;
    cells[PARTIAL].number = function->partial;
    cells[SYMBOL].text = bytes_of(function->raw_name);
    cells[LABEL].text = (struct bytes){label->start, label->size};
    cells[SOURCE] = cell_of(line);
}

/* The share of the run that a change in a function's calls must make to be mentioned. */
#define LEAST_MENTIONED 0.01

/* The time per call hides a function that is called far more or less often. Names the weightiest.
 */
static void mention_calls(struct text *text, const struct comparison *comparison)
{
    const struct function *function = NULL;
    double most = 0, factor = 1;
    for (uint32_t i = 0; i < comparison->count; i++)
        most += LEAST_MENTIONED * (double)profile_get(&comparison->ours, i, SELF);
    for (uint32_t i = 0; i < comparison->count; i++) {
        struct change change = comparison_change(comparison, i);
        double time =
            (double)profile_get(&comparison->ours, i, SELF) * fabs(1 - 1 / change.calls_factor);
        if (fabs(log2(change.calls_factor)) < 1 || time <= most)
            continue;
        function = &comparison->functions[comparison_function(comparison, i)];
        most = time;
        factor = change.calls_factor;
    }
    if (!function)
        return;
    text_put(text, "\n");
    text_printable(text, bytes_of(function->name));
    text_format(text, " has %.3g times the calls for a run of this length; see --sort self.",
                factor);
}

static void mention_stalls(struct text *text, const struct comparison *comparison)
{
    const struct function *function = NULL;
    double ours = 0, other = 0, most = 0;
    for (uint32_t i = 0; i < comparison->count; i++) {
        struct change change = comparison_change(comparison, i);
        ours += change.stalled;
        other += change.other_stalled;
        if (change.stalled - change.other_stalled > most) {
            most = change.stalled - change.other_stalled;
            function = &comparison->functions[comparison_function(comparison, i)];
        }
    }
    if (ours + other < 1)
        return;
    text_put(text, "\nRare stalls are set apart: ");
    text_human(text, human_duration, (uint64_t)llround(other), 0);
    text_put(text, " before, ");
    text_human(text, human_duration, (uint64_t)llround(ours), 0);
    text_put(text, function ? " after; they grew most in " : " after");
    text_printable(text, bytes_of(function ? function->name : ""));
    text_put(text, ".");
}

static void explain_changes(struct sheet *sheet, const struct comparison *comparison, size_t noisy)
{
    size_t ours = comparison->trace->log_count, other = comparison->other_trace->log_count;
    struct text text = {0};
    text_format(&text,
                "Self time per call in %zu %s against %zu; effect is the change times the calls.",
                ours, ours == 1 ? "log" : "logs", other);
    if (noisy)
        text_format(&text, "\nRows within the noise are left out: %zu. --all shows them.", noisy);
    mention_stalls(&text, comparison);
    mention_calls(&text, comparison);
    if (ours == 1 || other == 1)
        text_put(&text, "\nOnly several logs on each side tell the noise between runs.");
    sheet_footnote(sheet, text_string(&text));
    text_free(&text);
}

void report_summary(struct sheet *sheet, const struct summary *summary)
{
    const struct comparison *comparison = summary->comparison;
    size_t count, noisy;
    uint32_t *numbers = choose_rows(summary, &count, &noisy);
    struct column columns[COLUMN_TOTAL] = {0};
    define_columns(columns, summary);
    sheet_start(sheet, columns, COLUMN_TOTAL, comparison->trace, comparison->other_trace);

    struct labeller labeller = {.width = sheet_room(sheet)};
    if (sheet->width)
        labeller.names = fit_names_of_rows(comparison, numbers, count);
    bool any_partial = false, any_clipped = false, any_lower_bound = false;
    for (size_t i = 0; i < count; i++) {
        struct cell cells[COLUMN_TOTAL] = {0};
        fill_measures(cells, comparison, numbers[i]);
        if (comparison->other_trace)
            fill_change(cells, comparison_change(comparison, numbers[i]));
        fill_names(cells, summary, numbers[i], &labeller);
        sheet_row(sheet, cells);
        any_partial |= cells[PARTIAL].number;
        any_clipped |= cells[CLIPPED].number;
        any_lower_bound |= cells[LOWER_BOUNDS].number;
    }
    if (comparison->other_trace && summary->order == ORDER_BY_EFFECT)
        explain_changes(sheet, comparison, noisy);
    if (any_partial)
        sheet_footnote(sheet, PARTIAL_FOOTNOTE);
    if (any_clipped)
        sheet_footnote(sheet, "[clipped] A call began before the trace or ended after it: only "
                              "the part inside counts.");
    if (any_lower_bound)
        sheet_footnote(sheet, LOWER_BOUND_FOOTNOTE);
    sheet_end(sheet);
    if (noisy && sheet->format != SHEET_TEXT)
        say("rows within the noise are left out: %zu; --all shows them", noisy);
    fitted_names_free(labeller.names);
    text_free(&labeller.label);
    free(numbers);
}
