/* The tables of `luge report`. */
#ifndef TOOLS_REPORT_REPORT_H
#define TOOLS_REPORT_REPORT_H

#include "tools/output/sheet.h"
#include "tools/stats/profile.h"

/* In the order of enum measure, then the name. */
#define REPORT_ORDERS "calls|total|self|median|p99|max|name"
enum { ORDER_BY_NAME = MEASURE_COUNT };

struct summary {
    const struct trace *trace;
    const struct trace *other; /* To compare with, or NULL. */
    int order;
    uint64_t top; /* 0 for every row. */
    bool tree;
    char **lines; /* From lines_find(), or NULL. */
};

/* A row for each function, or for each stack. */
void report_summary(struct sheet *sheet, const struct summary *summary);

/* A row for each of the slowest calls of the `wanted` functions; NULL wants all. */
void report_slowest(struct sheet *sheet, const struct trace *trace, uint64_t count,
                    const bool *wanted, char *const *lines);

#define PARTIAL_FOOTNOTE                                                                         \
    "[partial] The budget switched it off for a while: the time of its missing calls counts as " \
    "its callers' own."

#endif
