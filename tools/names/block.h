/* The payload of a names block, as a map. Context: any thread. It never ends the process. */
#ifndef TOOLS_NAMES_BLOCK_H
#define TOOLS_NAMES_BLOCK_H

#include "patcher/sled_map.h"
#include "tools/base/text.h"

/* Sets the map's functions, which it then owns, and its build id. Its names, and `path`, point into
 * the payload. False if that is malformed, or without memory. */
bool names_block_read(struct bytes payload, struct sled_map *map, struct bytes *path);

#endif
