/* The table behind `libcalls`: which functions of the C library it records, and with what. */
#ifndef TOOLS_VALUES_LIBCALLS_H
#define TOOLS_VALUES_LIBCALLS_H

#include "tools/values/draft.h"
#include "tools/values/dwarf/signature.h"

/* The row for this exported name, or NULL. */
const struct libcall *libcall_named(const char *symbol);

void libcall_add_fields(struct draft *draft, const struct libcall *call,
                        const struct convention *convention);

#endif
