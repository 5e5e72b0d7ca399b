/* Debug files from the servers that DEBUGINFOD_URLS names. */
#ifndef TOOLS_NAMES_DEBUGINFOD_H
#define TOOLS_NAMES_DEBUGINFOD_H

#include "tools/names/module.h"

/* The path of the module's debug file in the client's cache, to be freed; or NULL. Without that
 * variable it does nothing. Context: any thread. It may wait for the network. */
char *debuginfod_fetch(const struct module *module);

#endif
