/* A table, written row by row as aligned text, CSV or JSON. */
#ifndef TOOLS_OUTPUT_SHEET_H
#define TOOLS_OUTPUT_SHEET_H

#include "tools/output/destination.h"
#include "tools/trace/trace.h"

#include <math.h>

#define SHEET_FORMATS "text|csv|json"
enum sheet_format { SHEET_TEXT, SHEET_CSV, SHEET_JSON };

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_COUNT,
    COLUMN_DURATION,
    COLUMN_MOMENT,
    COLUMN_COUNT_CHANGE, /* These two are signed. */
    COLUMN_DURATION_CHANGE,
    COLUMN_MEAN, /* A duration. These three take a cell's `fraction`. */
    COLUMN_PERCENT,
    COLUMN_PERCENT_CHANGE,
    COLUMN_FLAG,
    COLUMN_TEXT,
    COLUMN_JSON, /* Text that is JSON already. */
    COLUMN_LIST, /* Zero-terminated strings in a row; in text, a line for each. */
};

struct column {
    const char *heading; /* In text; NULL leaves it out. */
    const char *key;     /* In CSV and JSON; NULL leaves it out. */
    enum column_kind kind;
};

struct cell {
    union {
        uint64_t number;
        double fraction;
    };
    struct bytes text;
    bool absent;
};

/* Absent for NULL. */
static inline struct cell cell_of(const char *string)
{
    return (struct cell){.text = bytes_of(string ? string : ""), .absent = !string};
}

/* Absent for NAN. */
static inline struct cell cell_of_fraction(double fraction)
{
    return (struct cell){.fraction = fraction, .absent = isnan(fraction)};
}

struct sheet {
    enum sheet_format format;
    struct destination *destination;
    size_t width; /* That text should fit; 0 for any. */
    const struct column *columns;
    size_t column_count, row_count;
    struct text text;
};

/* Starts the table. JSON also gets the trace's warnings, and those of `other` if it is not NULL. */
void sheet_start(struct sheet *sheet, const struct column *columns, size_t count,
                 const struct trace *trace, const struct trace *other);

/* How wide the text in the last column may be. */
size_t sheet_room(const struct sheet *sheet);

/* One cell for each column. */
void sheet_row(struct sheet *sheet, const struct cell *cells);

/* A line under the table; only in text. */
void sheet_footnote(struct sheet *sheet, const char *footnote);

void sheet_end(struct sheet *sheet);

#endif
