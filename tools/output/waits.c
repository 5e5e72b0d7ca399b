#include "tools/output/waits.h"

#include "tools/base/human.h"

/* A part is notable from a hundredth of the time. A minor fault takes at least FAULT_NS. */
enum { NOTABLE_SHARE = 100, FAULT_NS = 250 };

static void add_part(struct text *text, size_t start, const char *before, human_format *format,
                     uint64_t number, const char *after)
{
    text_put(text, text->size == start ? " [" : ", ");
    text_put(text, before);
    text_human(text, format, number, 0);
    text_put(text, after);
}

void text_waits(struct text *text, const struct waits *waits, uint64_t time)
{
    size_t start = text->size;
    uint64_t least = time / NOTABLE_SHARE;
    if (waits->blocked > least)
        add_part(text, start, "blocked ", human_duration, waits->blocked,
                 waits->assumed > least ? " (estimated)" : "");
    if (waits->preempted > least)
        add_part(text, start, "preempted ", human_duration, waits->preempted, "");
    if (waits->faults > least / FAULT_NS)
        add_part(text, start, "", human_count, waits->faults,
                 waits->faults > 1 ? " faults" : " fault");
    if (waits->major_faults)
        add_part(text, start, "", human_count, waits->major_faults,
                 waits->major_faults > 1 ? " major faults" : " major fault");
    text_put(text, text->size == start ? "" : "]");
}
