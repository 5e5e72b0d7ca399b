/* Keeps the threads and calls that the request asks for. */
#ifndef TOOLS_TRACE_CALLS_CUTS_H
#define TOOLS_TRACE_CALLS_CUTS_H

#include "tools/trace/source.h"

bool thread_is_wanted(const struct trace_request *request, const struct thread *thread);

/* Sets source->cuts, once logs are stitched and functions named. Says why and returns false if a
 * list of globs cannot be read. */
bool cuts_prepare(struct trace *trace);
void cuts_free(struct cuts *cuts);

/* Whether the slice may hold the start of a call that the time window keeps. */
bool slice_is_wanted(const struct slice *slice);

/* For a batch that is complete but for the cuts. `levels` is scratch memory. */
void cut_batch(const struct cuts *cuts, const struct slice *slice, struct batch *batch,
               struct text *levels);

#endif
