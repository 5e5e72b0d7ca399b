/* Shortens qualified names to a width, such as a terminal's. Names that differ stay different. A
 * function's own name is never cut, so the result may still be wider. */
#ifndef TOOLS_NAMES_FIT_H
#define TOOLS_NAMES_FIT_H

#include "tools/base/text.h"

struct fitted_names;

struct fitted_names *fitted_names_new(const char *const *names, size_t count);

/* Adds one of those names to `out`. */
void fitted_name(const struct fitted_names *names, const char *name, size_t width,
                 struct text *out);

/* Takes NULL. */
void fitted_names_free(struct fitted_names *names);

#endif
