/* Finds the separate debug file of a stripped program or library. */
#ifndef TOOLS_NAMES_DEBUG_FILE_H
#define TOOLS_NAMES_DEBUG_FILE_H

#include "tools/base/flags.h"
#include "tools/names/module.h"

/* Looks in these folders, in the system's and beside the module, for a file with the module's build
 * id. Returns a descriptor, or -1. */
int open_debug_file(const struct module *module, struct words debug_dirs);

#endif
