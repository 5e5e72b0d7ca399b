/* Waits and page faults as people read them. */
#ifndef TOOLS_OUTPUT_WAITS_H
#define TOOLS_OUTPUT_WAITS_H

#include "tools/trace/trace.h"

/* " [blocked 5.1ms, 1,024 faults]": whatever is a notable part of this much time, or nothing. */
void text_waits(struct text *text, const struct waits *waits, uint64_t time);

/* For a note of any kind from NOTE_FAULTS on. */
static inline const char *word_for_delay(enum note_kind kind)
{
    static const char *const words[] = {"page faults", "major page faults", "stall", "blocked",
                                        "preempted"};
    return words[kind - NOTE_FAULTS];
}

#endif
