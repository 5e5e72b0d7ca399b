/* What both viewers' formats say of a call or a wait, besides its name and its times. */
#ifndef TOOLS_CONVERT_ANNOTATIONS_H
#define TOOLS_CONVERT_ANNOTATIONS_H

#include "tools/trace/trace.h"

typedef void annotate(struct text *out, const struct value *value);

/* What a call has to say: nothing, only that it is an estimate, or more. */
enum annotations { ANNOTATED_NOT, ANNOTATED_AS_ESTIMATE, ANNOTATED_IN_FULL };

static inline enum annotations annotations_of(const struct batch *batch, const struct call *call,
                                              bool is_partial)
{
    enum { IMPLIED = CALL_ESTIMATED_SELF | CALL_HOLDS_STALL }; /* By what lies inside the call. */
    if (!((call->flags & ~IMPLIED) | call->note_count | is_partial))
        return ANNOTATED_NOT;
    if (call->flags & ~(IMPLIED | CALL_ESTIMATED | CALL_HAS_EXTRA) || call->note_count ||
        is_partial || call_extra(batch, call)->first_payload)
        return ANNOTATED_IN_FULL;
    return call->flags & CALL_ESTIMATED ? ANNOTATED_AS_ESTIMATE : ANNOTATED_NOT;
}

void annotate_call(struct text *out, annotate *add, const struct batch *batch,
                   const struct call *call, bool is_partial);

/* For a note that stands alone, but not a counter. */
void annotate_note(struct text *out, annotate *add, const struct note *note);

struct bytes name_of_note(const struct note *note);

#endif
