/* What the values of `patch=FILE[:GLOB]` pick. Context: the control lock. */
#ifndef RUNTIME_SITES_DETOURS_PICKS_H
#define RUNTIME_SITES_DETOURS_PICKS_H

#include "fdr/protocol/options.h"

/* False without memory. */
bool picks_configure(const option_globs *values);

bool picks_any(void);

/* Whether any value picks the file, by the path that it was loaded by or by its real one. Those
 * that do then decide picks_function(). */
bool picks_file(const char *loaded_path, const char *real_path);

/* The same for FILEs with colons between, and without the values. */
bool picks_list_has(const char *files, const char *loaded_path, const char *real_path);

bool picks_function(const char *name);

/* Whether this value has picked any function so far. */
bool picks_was_matched(size_t index);

#endif
