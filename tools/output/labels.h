/* Functions, calls and their payloads as people read them. */
#ifndef TOOLS_OUTPUT_LABELS_H
#define TOOLS_OUTPUT_LABELS_H

#include "tools/trace/trace.h"

/* The function's name, marked if its calls are partial; not escaped. */
void text_label(struct text *text, const struct function *function);

/* Each function's label, safe for a terminal. */
struct text *printable_labels(const struct trace *trace);
void labels_free(struct text *labels, const struct trace *trace);

/* Blanks for a depth in a tree. Past a screen's width the depth is given as a number, so that the
 * output for a deep recursion does not grow with its square. */
void text_indent(struct text *text, uint32_t depth);

/* A call's argument or detail, or another note's data, safe for a terminal. */
void text_payload(struct text *text, const struct note *note);

/* Those of a call, separated by commas. */
void text_payloads(struct text *text, const struct batch *batch, const struct call *call);

/* Says in words how a call is not whole, if so. */
void text_call_flags(struct text *text, const struct call *call);

#endif
