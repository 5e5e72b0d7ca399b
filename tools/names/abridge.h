/* Shortens demangled C++ and Rust names. */
#ifndef TOOLS_NAMES_ABRIDGE_H
#define TOOLS_NAMES_ABRIDGE_H

#include "tools/base/text.h"

enum abridgement {
    DROP_PARAMETERS = 1,
    FOLD_BRACKETS = 2, /* Template arguments become <...>. */
};

/* Puts a demangled name in `out`, without what nobody reads, such as std::__cxx11. May stop once it
 * is longer than `width`. */
void abridge(struct bytes name, unsigned abridgements, size_t width, struct text *out);

#endif
