/* Plans the detours of a file's functions that have no sleds. */
#ifndef TOOLS_PLAN_PLANNER_H
#define TOOLS_PLAN_PLANNER_H

#include "patcher/sled_map.h"
#include "tools/code/survey.h"

struct verdict {
    bool is_sledless;    /* The part is a function, and has no sleds. */
    const char *refusal; /* Why it is left out, or NULL. */
};

/* Appends the plan, as patcher/detours/plan.h lays it out, and fills in a zeroed verdict for each
 * of the survey's parts. Returns NULL, or why there is no plan. */
const char *planner_run(struct survey *survey, const struct sled_map *sleds, struct text *plan,
                        struct verdict *verdicts);

/* A map of the same file with no functions yet, for finding the names of others. */
struct sled_map sled_map_like(const struct sled_map *map);

#endif
