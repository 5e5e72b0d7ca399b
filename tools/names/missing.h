/* Finds the names that a stripped file's map lacks. Context: any thread. It never ends the process.
 */
#ifndef TOOLS_NAMES_MISSING_H
#define TOOLS_NAMES_MISSING_H

#include "patcher/sled_map.h"
#include "tools/base/flags.h"

#include <sys/types.h>

uint32_t names_count_missing(const struct sled_map *map);

/* For the file at `path`, which process `pid` has loaded unless that is 0. The map must own its
 * names. */
void names_find_missing(struct sled_map *map, const char *path, pid_t pid, struct words debug_dirs);

#endif
