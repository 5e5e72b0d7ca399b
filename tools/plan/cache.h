/* Keeps plans in $XDG_CACHE_HOME/luge/plans. A cache that cannot be used is passed over. */
#ifndef TOOLS_PLAN_CACHE_H
#define TOOLS_PLAN_CACHE_H

#include "patcher/sled_map.h"
#include "tools/base/text.h"

#include <sys/stat.h>

struct plan_cache {
    int folder; /* -1 if there is none. */
    char name[2 * SLED_BUILD_ID_MAX + 80];
};

/* For the plan of this file. */
void plan_cache_open(struct plan_cache *cache, const struct stat *file, const struct sled_map *map);
void plan_cache_close(struct plan_cache *cache);

/* Fills an empty `plan`, if the cache has it. */
bool plan_cache_load(const struct plan_cache *cache, struct text *plan);
void plan_cache_store(const struct plan_cache *cache, struct bytes plan);

#endif
