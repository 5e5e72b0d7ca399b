/* Functions, calls and their payloads as people read them. */
#ifndef TOOLS_OUTPUT_LABELS_H
#define TOOLS_OUTPUT_LABELS_H

#include "tools/names/fit.h"
#include "tools/trace/trace.h"

/* For a function with `calls_partial`, wherever its self time shows. */
#define CALLS_PARTIAL_MARK " [dropped callees]"

/* The function's name, marked if its calls are partial; not escaped. */
void text_label(struct text *text, const struct function *function);

/* Of the functions that are `shown`, which need only differ from each other; NULL for all. */
struct fitted_names *fit_function_names(const struct function *functions, size_t count,
                                        const bool *shown);

/* The same label, shortened towards `width`. With NULL for the names it stays whole. */
void text_fitted_label(struct text *text, const struct function *function,
                       const struct fitted_names *names, size_t width);

static inline size_t room_after(size_t width, size_t used)
{
    return width > used ? width - used : 0;
}

/* Each function's label, safe for a terminal. */
struct text *printable_labels(const struct function *functions, size_t count);
void labels_free(struct text *labels, size_t count);

/* Blanks for a depth in a tree. Past a screen's width the depth is given as a number, so that the
 * output for a deep recursion does not grow with its square. */
void text_indent(struct text *text, uint32_t depth);

/* A call's argument or detail, or another note's data, safe for a terminal. */
void text_payload(struct text *text, const struct note *note);

bool call_has_payloads(const struct batch *batch, const struct call *call);

/* Those of a call and its values, separated by commas: fd=3, path="/tmp/a", retval=0. */
void text_payloads(struct text *text, const struct batch *batch, const struct call *call);

/* A call's values as an object. */
void text_values_json(struct text *text, const struct batch *batch, const struct call *call);

/* Says in words how a call is not whole or not exact, if so. */
void text_call_flags(struct text *text, const struct call *call);

#endif
