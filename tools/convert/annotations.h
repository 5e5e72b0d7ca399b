/* What both viewers' formats say of a call or a wait, besides its name and its times. */
#ifndef TOOLS_CONVERT_ANNOTATIONS_H
#define TOOLS_CONVERT_ANNOTATIONS_H

#include "tools/trace/trace.h"

typedef void annotate(struct text *out, const struct value *value);

/* These two marks are so frequent that each format has a quick way to write them. */
enum { BRIEF_FLAGS = CALL_LOWER_BOUND | CALL_ESTIMATED };

/* Whether a call has more to say than that. */
static inline bool needs_annotating(const struct batch *batch, const struct call *call,
                                    bool is_partial)
{
    enum { IMPLIED = CALL_ESTIMATED_SELF | CALL_HOLDS_STALL }; /* By what lies inside the call. */
    unsigned flags = call->flags & ~(IMPLIED | BRIEF_FLAGS);
    return (flags | call->note_count | is_partial) &&
           (flags != CALL_HAS_EXTRA || call->note_count || is_partial ||
            call_extra(batch, call)->first_payload);
}

void annotate_call(struct text *out, annotate *add, const struct batch *batch,
                   const struct call *call, bool is_partial);

/* For a note that stands alone, but not a counter. */
void annotate_note(struct text *out, annotate *add, const struct note *note);

struct bytes name_of_note(const struct note *note);

#endif
