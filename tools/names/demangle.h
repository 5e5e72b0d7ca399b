/* Demangles C++ and Rust names. */
#ifndef TOOLS_NAMES_DEMANGLE_H
#define TOOLS_NAMES_DEMANGLE_H

#include "tools/base/text.h"

/* Adds the demangled name to `out`. Adds nothing and returns false for any other name. Unless it is
 * to be `whole`, it has no return type, and may end in "..." where the rest is unreadable. Needs up
 * to 8 MiB of stack. The names of folded functions are demangled one by one. */
bool demangle(const char *raw_name, bool whole, struct text *out);

/* How many parameters a C++ name lists, without a final `...`; 0 for any other name. */
size_t demangle_count_parameters(const char *raw_name);

/* The name as llvm-xray shows it, in `scratch` or in place. */
struct bytes whole_name(const char *raw_name, bool demangled, struct text *scratch);

#endif
