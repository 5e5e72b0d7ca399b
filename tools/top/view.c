#include "tools/top/view.h"

#include "tools/base/array.h"
#include "tools/base/digits.h"
#include "tools/base/human.h"
#include "tools/output/labels.h"
#include "tools/report/report.h"
#include "tools/top/details.h"
#include "tools/top/live.h"

#include <curses.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>
#include <wchar.h>

#define KEYS "Up/Down choose  Left/Right sort  / filter  a %s  w save ring  q quit"

enum { CELL_WIDTH = 7, WIDE_SCREEN = 120, HEAD_LINES = 2, DETAIL_LINES_MAX = 14 };

/* The waits have their place only on a wide screen, or while they give the order. */
static const struct heading {
    const char *text;
    int order;
    char key;
} headings[] = {
    {"calls/s", CALLS, 'c'},     {"total", TOTAL, 't'},
    {"self", SELF, 's'},         {"median", MEDIAN, 'm'},
    {"p99", P99, 'p'},           {"max", LONGEST, 'x'},
    {"running", CPU, 'r'},       {"blocked", BLOCKED, 'b'},
    {"preempt", PREEMPTED, 'e'}, {"function", ORDER_BY_NAME, 'n'},
};

enum { HEADINGS = sizeof headings / sizeof *headings, FIGURES = HEADINGS - 1 };

struct page {
    struct view *view;
    const struct tally *tally;
    uint32_t *rows; /* Functions. */
    size_t row_count, chosen_row;
    struct text line;
};

static bool is_shown(const struct view *view, const struct heading *heading)
{
    bool is_wait = heading->order >= CPU && heading->order <= PREEMPTED;
    return !is_wait ||
           (live.trace->has_waits && (COLS >= WIDE_SCREEN || view->order == heading->order));
}

bool view_sort_by_key(struct view *view, int key)
{
    for (const struct heading *heading = headings; heading < headings + HEADINGS; heading++) {
        if (heading->key == key) {
            view->order = heading->order;
            return true;
        }
    }
    return false;
}

void view_sort_by_neighbour(struct view *view, bool to_the_right)
{
    size_t at = 0;
    while (headings[at].order != view->order)
        at++;
    view->order = headings[(at + (to_the_right ? 1 : HEADINGS - 1)) % HEADINGS].order;
}

/* How many of the bytes fit in so many columns. */
static size_t fitting_size(struct bytes line, int columns)
{
    size_t size = 0;
    for (mbstate_t state = {0}; size < line.size;) {
        wchar_t character = L'?';
        size_t length = mbrtowc(&character, line.start + size, line.size - size, &state);
        /* Curses spells out a byte that the locale lacks, as in "M-C". */
        int width = length > MB_CUR_MAX ? 4 : MAX(wcwidth(character), 0);
        if ((columns -= width) < 0)
            break;
        size += length && length <= MB_CUR_MAX ? length : 1;
    }
    return size;
}

/* A line that is too long ends in ">". */
static void draw_line(int y, struct bytes line, attr_t attributes)
{
    size_t size = fitting_size(line, COLS);
    attrset(attributes);
    mvhline(y, 0, ' ' | attributes, COLS);
    mvaddnstr(y, 0, size ? line.start : "", (int)size);
    if (size < line.size)
        mvaddch(y, COLS - 1, '>');
    attrset(A_NORMAL);
}

static void finish_line(struct page *page, int y, attr_t attributes)
{
    draw_line(y, (struct bytes){page->line.start, page->line.size}, attributes);
    page->line.size = 0;
}

static char *short_count(char *to, uint64_t count)
{
    if (count < 1000000)
        return human_count(to, count);
    double millions = (double)count / 1e6;
    return to + snprintf(to, DIGITS_ROOM, "%.*fM", (millions < 100) + (millions < 10), millions);
}

static char *put_rate(char *to, const struct tally *tally, uint64_t count)
{
    double rate = tally->ns ? (double)count * NS_PER_SECOND / (double)tally->ns : 0;
    return count && rate < 0.95 ? to + snprintf(to, DIGITS_ROOM, "%.1g", rate)
                                : short_count(to, (uint64_t)llround(rate));
}

static void draw_title(struct page *page)
{
    struct text *line = &page->line;
    uint64_t calls = 0, lost = live.trace->losses.lost_calls;
    for (size_t i = 0; i < page->tally->count; i++)
        calls += page->tally->measures[i][CALLS];
    text_put(line, page->view->shows_overall ? "all " : "last ");
    text_human(line, human_duration, page->tally->ns, 0);
    text_put(line, ": ");
    text_end_at(line, put_rate(text_room(line, 2UL * DIGITS_ROOM), page->tally, calls));
    text_put(line, " calls/s");
    if (lost) {
        text_put(line, "; LOST so far: ");
        text_human(line, short_count, lost, 0);
    }
    if (page->view->budget_ppm)
        text_format(line, "; budget %g%%", (double)page->view->budget_ppm / 1e4);
    text_put(line, "; ");
    text_printable(line, bytes_of(page->view->title));
    finish_line(page, 0, A_BOLD);
}

static int by_order(const void *a, const void *b, void *context)
{
    const struct page *page = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = page->view->order;
    int weight = order == ORDER_BY_NAME ? 0
                                        : ORDER(page->tally->measures[right][order],
                                                page->tally->measures[left][order]);
    return weight ? weight
                  : strcmp(live.trace->functions[left].name, live.trace->functions[right].name);
}

/* The filter is a glob, and may match any part of a name. A function that the budget keeps off has
 * a row even without calls, and the chosen one does not go when it pauses. */
static void list_rows(struct page *page)
{
    struct view *view = page->view;
    struct text glob = {0};
    text_format(&glob, "*%s*", text_string(&view->filter));
    for (uint32_t i = 0; i < page->tally->count; i++) {
        const struct function *function = &live.trace->functions[i];
        const uint64_t *measures = page->tally->measures[i];
        if ((measures[CALLS] || measures[TOTAL] || function->partial || i + 1 == view->chosen) &&
            (!fnmatch(text_string(&glob), function->name, FNM_CASEFOLD) ||
             strstr(function->name, view->filter.start)))
            ARRAY_ADD(page->rows, page->row_count) = i;
    }
    text_free(&glob);
    if (page->rows)
        qsort_r(page->rows, page->row_count, sizeof *page->rows, by_order, page);
}

/* Once the user has moved the choice, it stays with its function. */
static void follow_choice(struct page *page, size_t height)
{
    struct view *view = page->view;
    int64_t row = 0, last = (int64_t)page->row_count - 1;
    for (int64_t i = 0; i <= last; i++)
        row = page->rows[i] + 1 == view->chosen ? i : row;
    page->chosen_row = (size_t)MAX(MIN(row + view->rows_to_move, last), 0);
    if (view->rows_to_move && page->rows)
        view->chosen = row + view->rows_to_move < 0 ? 0 : page->rows[page->chosen_row] + 1;
    view->rows_to_move = 0;
    view->first_row =
        MIN(view->first_row, MIN(page->chosen_row, room_after(page->row_count, height)));
    view->first_row = MAX(view->first_row, room_after(page->chosen_row + 1, height));
}

/* Returns how wide they are, up to the functions' names. */
static size_t draw_headings(struct page *page)
{
    size_t start = 0, sorted = 0, sorted_size = 0;
    for (const struct heading *heading = headings; heading < headings + HEADINGS; heading++) {
        if (!is_shown(page->view, heading))
            continue;
        text_put(&page->line, heading->order == ORDER_BY_NAME ? " " : "");
        start = page->line.size;
        text_format(&page->line, "%*s ", CELL_WIDTH, heading->text);
        if (heading->order == page->view->order) {
            sorted_size = strlen(heading->text);
            sorted = page->line.size - 1 - sorted_size;
        }
    }
    finish_line(page, 1, A_REVERSE);
    mvchgat(1, (int)sorted, (int)sorted_size, A_BOLD | A_UNDERLINE, 0, NULL);
    return start;
}

static void text_cell(struct page *page, uint32_t function, enum measure measure)
{
    const uint64_t *measures = page->tally->measures[function];
    bool is_of_one_call = measure >= MEDIAN && measure <= LONGEST;
    bool is_estimate = measure == SELF
                           ? measures[SELF_IS_ESTIMATED]
                           : (measure == TOTAL || measure == CPU) && measures[ESTIMATED_CALLS];
    bool is_bound = measure == SELF && live.trace->functions[function].calls_partial;
    char cell[2 * DIGITS_ROOM] = {is_bound ? '<' : '~'}, *end;
    if (is_of_one_call && !page->tally->durations[function].count)
        end = PUT(cell, "-");
    else if (measure == CALLS)
        end = put_rate(cell, page->tally, measures[CALLS]);
    else
        end = human_duration(cell + (is_estimate || is_bound), measures[measure]);
    *end = '\0';
    text_format(&page->line, "%*s ", CELL_WIDTH, cell);
}

static void draw_rows(struct page *page, size_t height)
{
    const struct trace *trace = live.trace;
    size_t width = room_after((size_t)COLS, draw_headings(page)), first = page->view->first_row;
    size_t count = MIN(height, room_after(page->row_count, first));
    bool *shown = array_new(trace->function_count, sizeof *shown);
    for (size_t i = 0; i < count; i++)
        shown[page->rows[first + i]] = true;
    struct fitted_names *names = fit_function_names(trace->functions, trace->function_count, shown);
    struct text label = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t function = page->rows[first + i];
        for (const struct heading *heading = headings; heading < headings + FIGURES; heading++)
            if (is_shown(page->view, heading))
                text_cell(page, function, heading->order);
        label.size = 0;
        text_fitted_label(&label, &trace->functions[function], names, width);
        text_put(&page->line, trace->functions[function].partial ? "!" : " ");
        text_printable(&page->line, (struct bytes){label.start, label.size});
        finish_line(page, HEAD_LINES + (int)i,
                    first + i == page->chosen_row ? A_REVERSE : A_NORMAL);
    }
    text_free(&label);
    fitted_names_free(names);
    free(shown);
}

static void draw_details(struct page *page, int y, int height)
{
    struct text lines = {0};
    mvhline(y, 0, '-', COLS);
    if (page->rows)
        text_details(&lines, live.trace, page->tally, page->rows[page->chosen_row], COLS,
                     height - 1);
    for (const char *at = text_string(&lines), *end; (end = strchr(at, '\n')); at = end + 1)
        draw_line(++y, (struct bytes){at, (size_t)(end - at)},
                  at == lines.start ? A_BOLD : A_NORMAL);
    text_free(&lines);
}

static void draw_foot(struct page *page)
{
    struct view *view = page->view;
    struct text *line = &page->line;
    if (live.trace->warning_count) {
        text_printable(line, bytes_of(live.trace->warnings[live.trace->warning_count - 1]));
        finish_line(page, LINES - 2, A_NORMAL);
    }
    if (view->notice.size) {
        text_printable(line, bytes_of(text_string(&view->notice)));
    } else if (view->edits_filter || view->filter.size) {
        text_put(line, "filter: ");
        text_printable(line, bytes_of(text_string(&view->filter)));
        text_put(line,
                 view->edits_filter ? "_  (Enter keeps it, Esc clears it)" : "  (Esc clears it)");
    } else {
        text_format(line, KEYS, view->shows_overall ? "last second" : "all time");
    }
    finish_line(page, LINES - 1, A_REVERSE);
}

void view_draw(struct view *view)
{
    struct page page = {view, view->shows_overall ? &live.overall : &live.recent, .rows = NULL};
    int room = MAX(LINES - HEAD_LINES - 1 - !!live.trace->warning_count, 1);
    int details = MIN(room * 9 / 20, DETAIL_LINES_MAX), table = room - details;
    list_rows(&page);
    follow_choice(&page, (size_t)table);
    draw_title(&page);
    draw_rows(&page, (size_t)table);
    if (details)
        draw_details(&page, HEAD_LINES + table, details);
    draw_foot(&page);
    text_free(&page.line);
    free(page.rows);
}
