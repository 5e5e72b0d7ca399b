/* Compiler caches, which refuse flags that they cannot see through and know nothing of ours. */
#ifndef TOOLS_CC_CACHE_H
#define TOOLS_CC_CACHE_H

#include "tools/cc/request.h"

/* The cache that `compiler` runs through: as a launcher, or as a link under the compiler's name. */
enum cache cache_find(const struct argv *compiler);

/* Appends a flag that does nothing but change with whatever else decides on the sleds. */
void cache_add_key(const struct request *request, bool clang, struct argv *command);

#endif
