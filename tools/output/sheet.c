#include "tools/output/sheet.h"

#include "tools/base/digits.h"
#include "tools/base/human.h"
#include "tools/output/labels.h"

#include <inttypes.h>

static char *signed_as(human_format *format, char *to, uint64_t change)
{
    bool negative = (int64_t)change < 0;
    if (change)
        *to++ = negative ? '-' : '+';
    return format(to, negative ? -change : change);
}

static char *count_change(char *to, uint64_t change)
{
    return signed_as(human_count, to, change);
}

static char *duration_change(char *to, uint64_t change)
{
    return signed_as(human_duration, to, change);
}

static const struct {
    int width;
    human_format *format;
} styles[COLUMN_LIST + 1] = {
    [COLUMN_NUMBER] = {8, put_number},          [COLUMN_COUNT] = {11, human_count},
    [COLUMN_DURATION] = {7, human_duration},    [COLUMN_MOMENT] = {14, human_moment},
    [COLUMN_COUNT_CHANGE] = {11, count_change}, [COLUMN_DURATION_CHANGE] = {7, duration_change},
    [COLUMN_MEAN] = {7, human_duration},        [COLUMN_PERCENT] = {6, NULL},
    [COLUMN_PERCENT_CHANGE] = {8, NULL},
};

/* Takes the first string off a COLUMN_LIST. */
static struct bytes next_item(struct bytes *list)
{
    struct bytes item = bytes_of(list->start);
    list->start += item.size + 1;
    list->size -= item.size + 1;
    return item;
}

static bool has_fraction(enum column_kind kind)
{
    return kind >= COLUMN_MEAN && kind <= COLUMN_PERCENT_CHANGE;
}

static void put_fraction(struct text *text, enum column_kind kind, double fraction)
{
    int width = styles[kind].width, decimals = fabs(fraction) < 99.95;
    if (kind != COLUMN_MEAN)
        text_format(text, kind == COLUMN_PERCENT ? "%*.*f%%" : "%+*.*f%%", width - 1, decimals,
                    fraction);
    else if (decimals)
        text_format(text, "%*.1fns", width - 2, fraction);
    else
        text_human(text, human_duration, (uint64_t)llround(fraction), (size_t)width);
}

static void put_text_cell(struct text *text, enum column_kind kind, struct cell cell, int margin)
{
    if (cell.absent) {
        text_format(text, "%*s", styles[kind].width, "-");
    } else if (kind == COLUMN_TEXT) {
        text_printable(text, cell.text);
    } else if (kind == COLUMN_LIST) {
        while (cell.text.size) {
            text_format(text, "\n%*s  from ", margin, "");
            text_printable(text, next_item(&cell.text));
        }
    } else if (has_fraction(kind)) {
        put_fraction(text, kind, cell.fraction);
    } else {
        text_human(text, styles[kind].format, cell.number, (size_t)styles[kind].width);
    }
}

static void put_text_row(struct sheet *sheet, const struct cell *cells)
{
    int margin = 0;
    for (size_t i = 0; i < sheet->column_count; i++) {
        const struct column *column = &sheet->columns[i];
        if (!column->heading || (column->kind == COLUMN_LIST && !cells))
            continue;
        if (margin && column->kind != COLUMN_LIST)
            text_put(&sheet->text, column->kind == COLUMN_TEXT ? "  " : " ");
        if (cells)
            put_text_cell(&sheet->text, column->kind, cells[i], margin);
        else
            text_format(&sheet->text, "%*s", styles[column->kind].width, column->heading);
        margin += styles[column->kind].width + 1;
    }
    text_put(&sheet->text, "\n");
}

static void put_list(struct text *text, struct bytes list, bool json)
{
    struct text joined = {0};
    for (bool first = true; list.size; first = false) {
        struct bytes item = next_item(&list);
        text_put(&joined, first ? "" : json ? "," : ";");
        if (json)
            text_json(&joined, item);
        else
            text_add(&joined, item.start, item.size);
    }
    if (json)
        text_format(text, "[%s]", text_string(&joined));
    else
        text_csv(text, bytes_of(text_string(&joined)));
    text_free(&joined);
}

static void put_data_cell(struct text *text, enum column_kind kind, struct cell cell, bool json)
{
    if (cell.absent)
        text_put(text, json ? "null" : "");
    else if (kind == COLUMN_JSON && json)
        text_add(text, cell.text.start, cell.text.size);
    else if (kind == COLUMN_TEXT || kind == COLUMN_JSON)
        (json ? text_json : text_csv)(text, cell.text);
    else if (kind == COLUMN_LIST)
        put_list(text, cell.text, json);
    else if (kind == COLUMN_FLAG)
        text_put(text, cell.number ? "true" : "false");
    else if (has_fraction(kind))
        text_format(text, "%.3f", cell.fraction);
    else if (kind == COLUMN_COUNT_CHANGE || kind == COLUMN_DURATION_CHANGE)
        text_format(text, "%" PRId64, (int64_t)cell.number);
    else
        text_human(text, put_number, cell.number, 0);
}

/* Without cells, the keys. */
static void put_data_row(struct sheet *sheet, const struct cell *cells)
{
    struct text *text = &sheet->text;
    bool json = sheet->format == SHEET_JSON;
    const char *before = !json ? "" : sheet->row_count ? ",\n{" : "\n{";
    for (size_t i = 0; i < sheet->column_count; i++) {
        const struct column *column = &sheet->columns[i];
        if (!column->key)
            continue;
        text_put(text, before);
        before = ",";
        text_put(text, json ? "\"" : "");
        text_put(text, json || !cells ? column->key : "");
        text_put(text, json ? "\":" : "");
        if (cells)
            put_data_cell(text, column->kind, cells[i], json);
    }
    text_put(text, json ? "}" : "\n");
}

static void put_warnings(struct text *text, const char *key, const struct trace *trace)
{
    text_format(text, "\"%s\":[", key);
    for (size_t i = 0; i < trace->warning_count; i++) {
        text_put(text, i ? "," : "");
        text_json(text, bytes_of(trace->warnings[i]));
    }
    text_put(text, "],");
}

void sheet_start(struct sheet *sheet, const struct column *columns, size_t count,
                 const struct trace *trace, const struct trace *other)
{
    sheet->columns = columns;
    sheet->column_count = count;
    if (sheet->format != SHEET_JSON) {
        (sheet->format == SHEET_TEXT ? put_text_row : put_data_row)(sheet, NULL);
        return;
    }
    text_format(&sheet->text, "{\"duration_ns\":%" PRIu64 ",", trace->duration);
    put_warnings(&sheet->text, "warnings", trace);
    if (other)
        put_warnings(&sheet->text, "other_warnings", other);
    text_put(&sheet->text, "\"rows\":[");
}

size_t sheet_room(const struct sheet *sheet)
{
    size_t margin = 1;
    for (size_t i = 0; i < sheet->column_count; i++)
        if (sheet->columns[i].heading && sheet->columns[i].kind < COLUMN_TEXT)
            margin += (size_t)styles[sheet->columns[i].kind].width + 1;
    return room_after(sheet->width ? sheet->width : SIZE_MAX, margin);
}

void sheet_row(struct sheet *sheet, const struct cell *cells)
{
    (sheet->format == SHEET_TEXT ? put_text_row : put_data_row)(sheet, cells);
    sheet->row_count++;
    destination_write_if_full(sheet->destination, &sheet->text);
}

void sheet_footnote(struct sheet *sheet, const char *footnote)
{
    if (sheet->format == SHEET_TEXT)
        text_format(&sheet->text, "\n%s\n", footnote);
}

void sheet_end(struct sheet *sheet)
{
    if (sheet->format == SHEET_JSON)
        text_put(&sheet->text, "\n]}\n");
    destination_write(sheet->destination, &sheet->text);
    text_free(&sheet->text);
}
