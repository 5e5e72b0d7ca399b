/* Pairs the entries and exits within one slice. */
#ifndef TOOLS_TRACE_CALLS_MATCH_H
#define TOOLS_TRACE_CALLS_MATCH_H

#include "tools/trace/calls/matcher.h"

/* Fills in the slice's counts and span. Shortens runs that prove damaged. */
void match_to_survey(struct match *match, struct slice *slice, uint64_t step);

/* For a slice that has been stitched. */
void match_in_full(struct match *match, const struct slice *slice, uint64_t step);

void match_free(struct match *match);

#endif
