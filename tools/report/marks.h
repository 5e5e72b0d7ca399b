/* What a row's label says of figures that are not exact, and the footnotes that explain it. */
#ifndef TOOLS_REPORT_MARKS_H
#define TOOLS_REPORT_MARKS_H

#include "tools/output/sheet.h"

enum mark {
    MARK_PARTIAL = 1,
    MARK_CALLS_PARTIAL = 2,
    MARK_CLIPPED = 4,
    MARK_LOWER_BOUND = 8,
    MARK_ESTIMATED = 16,
    MARK_ESTIMATED_SELF = 32, /* Not with the one before. */
    MARK_STALL = 64,
    MARK_ASSUMED_WAIT = 128,
};

static inline unsigned marks_of_function(const struct function *function)
{
    return (function->partial ? MARK_PARTIAL : 0) |
           (function->calls_partial ? MARK_CALLS_PARTIAL : 0);
}

/* For after the function's label, which says itself if it is partial. */
void text_marks(struct text *text, unsigned marks, const struct function *function);

void explain_marks(struct sheet *sheet, unsigned marks);

#endif
