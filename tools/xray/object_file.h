/* The sleds of an object file that is not linked yet. */
#ifndef TOOLS_XRAY_OBJECT_FILE_H
#define TOOLS_XRAY_OBJECT_FILE_H

#include "tools/names/symbols.h"

/* Addresses count from the start of each function's section, and ids from the file's first
 * function. Returns NULL if it is no such file. Ends the process if it is one that cannot be read.
 */
struct symbols *symbols_of_object_file(const char *path);

#endif
