/* Chooses the names that functions are shown by. */
#ifndef TOOLS_TRACE_FUNCTIONS_DISPLAY_NAMES_H
#define TOOLS_TRACE_FUNCTIONS_DISPLAY_NAMES_H

#include "tools/trace/trace.h"

/* Each function's `name` is its raw name until then. */
void choose_names(struct trace *trace, const struct trace_request *request);
void free_names(struct trace *trace);

#endif
