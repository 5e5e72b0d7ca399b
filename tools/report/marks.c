#include "tools/report/marks.h"

#include "tools/output/labels.h"

/* In the order of enum mark. */
static const struct {
    const char *mark, *meaning;
} texts[] = {
    {" [partial]", "The budget switched it off for a while: the time of its missing calls counts "
                   "as its callers' own."},
    {CALLS_PARTIAL_MARK, "Its self time may hold calls that the budget dropped."},
    {" [clipped]", "A call began before the trace or ended after it: only the part inside counts."},
    {" [lower bound]", "A call went on unseen by a tail call, as into untraced code: only the time "
                       "until that jump counts."},
    {" [estimated]", "Calls were not timed. Their times are estimates, and count for no median, "
                     "percentile or maximum."},
    {" [self estimated]", "Its calls were timed, but some of their callees were not."},
    {" [stall]", "Its self time holds a stall or a wait that may belong to an untimed callee."},
    {" [wait estimated]",
     "Its thread wrote nothing more until the log's end, and is taken to have been blocked."},
};

enum { MARK_COUNT = sizeof texts / sizeof *texts };

void text_marks(struct text *text, unsigned marks, const struct function *function)
{
    if (marks & MARK_PARTIAL)
        text_format(text, " [kept %.0f%% of the time]", kept_percent(function));
    for (unsigned i = 1; marks >> i; i++)
        if (marks >> i & 1)
            text_put(text, texts[i].mark);
}

void explain_marks(struct sheet *sheet, unsigned marks)
{
    struct text text = {0};
    for (unsigned i = 0; i < MARK_COUNT; i++) {
        if (!(marks >> i & 1))
            continue;
        text.size = 0;
        text_format(&text, "%s %s", texts[i].mark + 1, texts[i].meaning);
        sheet_footnote(sheet, text_string(&text));
    }
    text_free(&text);
}
