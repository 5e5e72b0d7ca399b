/* The tables of `luge report`. */
#ifndef TOOLS_REPORT_REPORT_H
#define TOOLS_REPORT_REPORT_H

#include "tools/output/sheet.h"
#include "tools/stats/comparison.h"

/* In the order of enum measure, then the others. */
#define MEASURE_ORDERS "calls|total|self|median|p99|max|cpu|blocked|preempted|name"
#define REPORT_ORDERS MEASURE_ORDERS "|effect"
enum { ORDER_UNSTATED = -1, ORDER_BY_NAME = MEASURE_COUNT, ORDER_BY_EFFECT };

struct summary {
    const struct comparison *comparison;
    int order;
    uint64_t top;     /* 0 for every row. */
    bool keeps_noise; /* ORDER_BY_EFFECT also shows changes within the noise. */
    char **lines;     /* From lines_find(), or NULL. */
};

/* rows.c: the numbers of the functions or stacks to show, in order; for free(). `noisy` counts
 * those that are left out as noise. */
uint32_t *choose_rows(const struct summary *summary, size_t *count, size_t *noisy);

/* regressions.c: says which functions are slower by more than the limit; false if none is. */
bool say_regressions(const struct comparison *comparison, double limit_percent);

/* A row for each function, stack or value. */
void report_summary(struct sheet *sheet, const struct summary *summary);

struct slowest {
    uint64_t count;
    const bool *wanted;     /* By function; NULL wants all. */
    bool keeps_to_triggers; /* In a trigger's file, only its slow call and those inside compete. */
    char *const *lines;
};

/* A row for each of the slowest calls. */
void report_slowest(struct sheet *sheet, const struct trace *trace, const struct slowest *slowest);

#endif
