/* Picks functions by name. A glob is tried on the raw symbol, on it without a clone's suffix such
 * as .isra.0, and on the demangled C++ or Rust name with and without parameters. Functions
 * that were folded into one match by any of their names. */
#ifndef PATCHER_GLOBS_H
#define PATCHER_GLOBS_H

#include <stdbool.h>
#include <stddef.h>

struct glob_set;

/* The strings must outlive the set. NULL without memory. */
struct glob_set *glob_set_new(char *const *globs, size_t count);
void glob_set_free(struct glob_set *set);

/* Demangling takes stack in proportion to the name: up to 1 MiB. One thread at a time. */
bool glob_set_match(struct glob_set *set, const char *raw_name);

/* Whether this glob has matched any name so far. */
bool glob_set_was_matched(const struct glob_set *set, size_t index);

#endif
