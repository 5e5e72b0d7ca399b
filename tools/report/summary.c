/* The table of functions or of stacks. */
#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/output/labels.h"
#include "tools/output/waits.h"
#include "tools/report/marks.h"
#include "tools/report/report.h"

#include <math.h>
#include <stdlib.h>

/* Each measure has three columns: its own, the other trace's, and the change. */
enum { OURS, OTHER, CHANGE, SIDES };

/* Later releases add keys only at the end, for those who read CSV by position. */
enum {
    FUNCTION,
    VALUE,
    DEPTH,
    FIGURES,
    CLIPPED = FIGURES + CPU * SIDES,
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
    WAIT_FIGURES,
    WAIT_DETAILS = WAIT_FIGURES + (MEASURE_COUNT - CPU) * SIDES,
    SELF_CPU = WAIT_DETAILS + MAJOR_FAULTS - SELF_BLOCKED + 1,
    OTHER_BLOCKED_PER_CALL,
    BLOCKED_PER_CALL,
    BY_WAITING,
    ESTIMATED,
    ESTIMATED_COUNT,
    STALLED_COUNT,
    KEPT,
    CALLS_PARTIAL,
    LABEL,
    COLUMN_TOTAL
};

/* A terminal that is narrower has room for only one column of waits. */
enum { WIDTH_FOR_WAITS = 110 };

static size_t column_of(enum measure measure)
{
    return measure < CPU ? FIGURES + measure * SIDES : WAIT_FIGURES + (measure - CPU) * SIDES;
}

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
    columns[OTHER_BLOCKED_PER_CALL] =
        (struct column){NULL, "other_blocked_per_call_ns", COLUMN_MEAN};
    columns[BLOCKED_PER_CALL] = (struct column){NULL, "blocked_per_call_ns", COLUMN_MEAN};
    columns[BY_WAITING] = (struct column){NULL, "by_waiting", COLUMN_FLAG};
    /* Text has room for either these or the measures. */
    size_t first = in_text ? FIGURES + CALLS * SIDES + CHANGE : OTHER_PER_CALL;
    for (size_t i = first; i < (in_text ? CLIPPED : WAIT_FIGURES); i++)
        columns[i].heading = NULL;
}

static bool has_heading(const struct summary *summary, enum measure measure, size_t width)
{
    const struct comparison *comparison = summary->comparison;
    if (measure < CPU || (int)measure == summary->order)
        return true;
    return comparison->trace->has_waits && !comparison->other_trace &&
           (measure == CPU || !width || width >= WIDTH_FOR_WAITS);
}

static void define_detail_columns(struct column *columns)
{
    static const char *const keys[] = {"self_blocked_ns",      "self_preempted_ns",
                                       "estimated_blocked_ns", "faults",
                                       "major_faults",         "self_cpu_ns"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        columns[WAIT_DETAILS + i] = (struct column){NULL, keys[i], COLUMN_NUMBER};
    columns[ESTIMATED] = (struct column){NULL, "estimated", COLUMN_FLAG};
    columns[ESTIMATED_COUNT] = (struct column){NULL, "estimated_calls", COLUMN_COUNT};
    columns[STALLED_COUNT] = (struct column){NULL, "calls_with_stalls", COLUMN_COUNT};
    columns[KEPT] = (struct column){NULL, "kept_percent", COLUMN_PERCENT};
    columns[CALLS_PARTIAL] = (struct column){NULL, "dropped_callees", COLUMN_FLAG};
}

static void define_columns(struct column *columns, const struct summary *summary,
                           const struct sheet *sheet)
{
    static const char *const names[MEASURE_COUNT][3] = {
        {"calls", "calls", "other_calls"},
        {"total", "total_ns", "other_total_ns"},
        {"self", "self_ns", "other_self_ns"},
        {"median", "median_ns", "other_median_ns"},
        {"p99", "p99_ns", "other_p99_ns"},
        {"max", "max_ns", "other_max_ns"},
        {"cpu", "cpu_ns", "other_cpu_ns"},
        {"blocked", "blocked_ns", "other_blocked_ns"},
        {"preempt", "preempted_ns", "other_preempted_ns"},
    };
    const struct comparison *comparison = summary->comparison;
    columns[FUNCTION] = (struct column){NULL, "function", COLUMN_TEXT};
    columns[VALUE] = (struct column){NULL, comparison->groups.name ? "value" : NULL,
                                     sheet->format == SHEET_JSON ? COLUMN_JSON : COLUMN_TEXT};
    columns[DEPTH] = (struct column){NULL, comparison->by_stack ? "depth" : NULL, COLUMN_NUMBER};
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        struct column *sides = &columns[column_of(i)];
        bool in_text = has_heading(summary, i, sheet->width);
        enum column_kind kind = i == CALLS ? COLUMN_COUNT : COLUMN_DURATION;
        sides[OURS] = (struct column){in_text ? names[i][0] : NULL, names[i][1], kind};
        if (comparison->other_trace) {
            sides[OTHER] = (struct column){NULL, names[i][2], kind};
            sides[CHANGE] =
                (struct column){in_text ? "change" : NULL, NULL,
                                i == CALLS ? COLUMN_COUNT_CHANGE : COLUMN_DURATION_CHANGE};
        }
    }
    columns[CLIPPED] = (struct column){NULL, "clipped_calls", COLUMN_COUNT};
    columns[LOWER_BOUNDS] = (struct column){NULL, "lower_bound_calls", COLUMN_COUNT};
    columns[PARTIAL] = (struct column){NULL, "partial", COLUMN_FLAG};
    columns[SYMBOL] = (struct column){NULL, "symbol", COLUMN_TEXT};
    columns[SOURCE] = (struct column){NULL, summary->lines ? "source" : NULL, COLUMN_TEXT};
    define_detail_columns(columns);
    columns[LABEL] = (struct column){"function", NULL, COLUMN_TEXT};
    if (comparison->other_trace)
        define_change_columns(columns, summary->order == ORDER_BY_EFFECT);
}

static bool knows_waits(const struct trace *trace, const struct profile *profile, uint32_t number)
{
    return trace->has_waits && !profile_get(profile, number, UNMEASURED_CALLS);
}

static void fill_side(struct cell *cells, int side, const struct trace *trace,
                      const struct profile *profile, uint32_t number)
{
    uint64_t estimated = profile_get(profile, number, ESTIMATED_CALLS);
    bool has_timed_calls = profile_get(profile, number, CALLS) > estimated,
         has_waits = knows_waits(trace, profile, number);
    for (int i = 0; i < MEASURE_COUNT; i++)
        cells[column_of(i) + side] =
            (struct cell){.number = profile_get(profile, number, i),
                          .absent = i >= CPU ? !has_waits : i >= MEDIAN && !has_timed_calls};
    cells[CLIPPED].number += profile_get(profile, number, CLIPPED_CALLS);
    cells[LOWER_BOUNDS].number += profile_get(profile, number, LOWER_BOUND_CALLS);
    cells[ESTIMATED].number += profile_get(profile, number, SELF_IS_ESTIMATED);
    cells[ESTIMATED_COUNT].number += estimated;
    cells[STALLED_COUNT].number += profile_get(profile, number, STALLED_CALLS);
    if (side == OTHER)
        return;
    for (int i = SELF_BLOCKED; i <= MAJOR_FAULTS; i++)
        cells[WAIT_DETAILS + i - SELF_BLOCKED] = (struct cell){
            .number = has_waits ? profile_get(profile, number, i) : 0, .absent = !has_waits};
    cells[SELF_CPU] = (struct cell){.number = profile_time(profile, number, SELF, TIME_CPU),
                                    .absent = !has_waits};
}

static void fill_measures(struct cell *cells, const struct comparison *comparison, uint32_t number)
{
    fill_side(cells, OURS, comparison->trace, &comparison->ours, number);
    if (!comparison->other_trace)
        return;
    fill_side(cells, OTHER, comparison->other_trace, &comparison->other, number);
    for (int i = 0; i < MEASURE_COUNT; i++) {
        struct cell *sides = &cells[column_of(i)];
        sides[CHANGE] = (struct cell){.number = sides[OURS].number - sides[OTHER].number,
                                      .absent = sides[OURS].absent || sides[OTHER].absent};
    }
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
    cells[BY_WAITING].number = change.is_by_waiting;
    cells[WITHIN_NOISE].number = !change.is_real;
    cells[BLOCKED_PER_CALL] =
        cell_of_fraction(cells[column_of(BLOCKED) + OURS].absent ? NAN : change.blocked);
    cells[OTHER_BLOCKED_PER_CALL] =
        cell_of_fraction(cells[column_of(BLOCKED) + OTHER].absent ? NAN : change.other_blocked);
}

struct labeller {
    struct fitted_names *names;
    size_t width;
    struct text label, marks, value;
    unsigned all_marks;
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

static unsigned marks_of_row(const struct cell *cells, const struct function *function)
{
    return marks_of_function(function) | (cells[CLIPPED].number ? MARK_CLIPPED : 0) |
           (cells[LOWER_BOUNDS].number ? MARK_LOWER_BOUND : 0) |
           (cells[ESTIMATED_COUNT].number ? MARK_ESTIMATED
            : cells[ESTIMATED].number     ? MARK_ESTIMATED_SELF
                                          : 0) |
           (cells[STALLED_COUNT].number ? MARK_STALL : 0) |
           (cells[WAIT_DETAILS + ASSUMED - SELF_BLOCKED].number ? MARK_ASSUMED_WAIT : 0);
}

/* Adds to the label's marks, and fills the value's cell. */
static void put_value(struct cell *cells, const struct groups *groups, uint32_t number,
                      struct labeller *labeller, bool is_json)
{
    struct bytes value = cells[VALUE].text = group_value(groups, number);
    text_format(&labeller->marks, " (%s=", groups->name);
    text_add(&labeller->marks, value.start, value.size);
    text_put(&labeller->marks, ")");
    if (!is_json || groups->items[number].is_number)
        return;
    labeller->value.size = 0;
    text_json(&labeller->value, value);
    cells[VALUE].text = (struct bytes){labeller->value.start, labeller->value.size};
}

/* A change that comes mostly from waiting says so. Otherwise a row notes its own page faults. */
static void put_remarks(struct text *text, const struct cell *cells,
                        const struct comparison *comparison, uint32_t number)
{
    const struct profile *profile = &comparison->ours;
    if (!comparison->other_trace) {
        text_waits(text,
                   &(struct waits){.faults = profile_get(profile, number, SELF_FAULTS),
                                   .major_faults = profile_get(profile, number, SELF_MAJOR_FAULTS)},
                   profile_get(profile, number, SELF));
    } else if (cells[BY_WAITING].number) {
        text_put(text, " [by waiting]");
    }
}

static void fill_names(struct cell *cells, const struct summary *summary, uint32_t number,
                       struct labeller *labeller, enum sheet_format format)
{
    const struct comparison *comparison = summary->comparison;
    uint32_t index = comparison_function(comparison, number);
    const struct function *function = &comparison->functions[index];
    const char *line =
        summary->lines && index < comparison->trace->function_count ? summary->lines[index] : NULL;
    uint32_t depth = comparison->by_stack ? comparison->stacks.items[number].depth : 0;
    struct text *label = &labeller->label, *marks = &labeller->marks;
    unsigned row_marks = marks_of_row(cells, function);
    labeller->all_marks |= row_marks;
    label->size = marks->size = 0;
    if (comparison->groups.name)
        put_value(cells, &comparison->groups, number, labeller, format == SHEET_JSON);
    text_marks(marks, row_marks, function);
    put_remarks(marks, cells, comparison, number);
    text_indent(label, depth);
    text_fitted_label(label, function, labeller->names,
                      room_after(labeller->width, label->size + marks->size));
    text_add(label, marks->start, marks->size);
    if (line)
        text_format(label, "  %s", line);

    cells[FUNCTION].text = bytes_of(function->name);
    cells[DEPTH].number = depth;
    cells[PARTIAL].number = function->partial;
    cells[KEPT] = cell_of_fraction(function->partial ? kept_percent(function) : NAN);
    cells[CALLS_PARTIAL].number = function->calls_partial;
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

static void mention_preemption(struct text *text, const struct comparison *comparison)
{
    uint64_t ours = 0, other = 0;
    for (uint32_t i = 0; i < comparison->count; i++) {
        ours += profile_get(&comparison->ours, i, SELF_PREEMPTED);
        other += profile_get(&comparison->other, i, SELF_PREEMPTED);
    }
    if (!comparison_sets_preemption_apart(comparison) || !(ours + other))
        return;
    text_put(text, "\nWaiting for a CPU is set apart: ");
    text_human(text, human_duration, other / comparison->other_trace->log_count, 0);
    text_put(text, " before, ");
    text_human(text, human_duration, ours / comparison->trace->log_count, 0);
    text_put(text, " after.");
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
    mention_preemption(&text, comparison);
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
    define_columns(columns, summary, sheet);
    sheet_start(sheet, columns, COLUMN_TOTAL, comparison->trace, comparison->other_trace);

    struct labeller labeller = {.width = sheet_room(sheet)};
    if (sheet->width)
        labeller.names = fit_names_of_rows(comparison, numbers, count);
    for (size_t i = 0; i < count; i++) {
        struct cell cells[COLUMN_TOTAL] = {0};
        fill_measures(cells, comparison, numbers[i]);
        if (comparison->other_trace)
            fill_change(cells, comparison_change(comparison, numbers[i]));
        fill_names(cells, summary, numbers[i], &labeller, sheet->format);
        sheet_row(sheet, cells);
    }
    if (comparison->other_trace && summary->order == ORDER_BY_EFFECT)
        explain_changes(sheet, comparison, noisy);
    explain_marks(sheet, labeller.all_marks);
    sheet_end(sheet);
    if (noisy && sheet->format != SHEET_TEXT)
        say("rows within the noise are left out: %zu; --all shows them", noisy);
    fitted_names_free(labeller.names);
    text_free(&labeller.label);
    text_free(&labeller.marks);
    text_free(&labeller.value);
    free(numbers);
}
