#include "tools/plan/planner.h"

#include "patcher/arch.h"
#include "tools/base/array.h"
#include "tools/plan/stubs.h"

#include <stdlib.h>

enum state { UNDECIDED, DECIDED, HAS_SLEDS };

/* An idle sled looks like padding. */
static void keep_off_sleds(struct survey *survey, const struct sled_map *map, uint8_t *states)
{
    for (const struct sled *sled = map->sleds; sled < map->sleds + map->sled_count; sled++) {
        size_t size = sled->kind < SLED_KIND_COUNT ? sled_arch_of(map)->size(sled->kind) : 1;
        survey_fix(survey, sled->address, sled->address + size);
        uint32_t part = survey_part_at(survey, sled->address);
        if (part != NO_PART && survey->parts[part].owner != NO_PART)
            states[survey->parts[part].owner] = HAS_SLEDS;
    }
}

const char *planner_run(struct survey *survey, const struct sled_map *sleds, struct text *plan,
                        struct verdict *verdicts)
{
    const struct image *image = survey->image;
    const struct stub_arch *arch =
        image->machine == EM_X86_64 ? &stub_arch_x86_64 : &stub_arch_aarch64;
    uint8_t *states = array_new(survey->part_count, 1);
    struct flow flow = {0};
    struct windows windows = {.survey = survey, .arch = arch};
    struct stubs stubs;
    stubs_open(&stubs, arch, image);
    keep_off_sleds(survey, sleds, states);

    /* Islands take only the padding that no plain window has needed. */
    for (enum effort effort = 0; effort < EFFORT_COUNT; effort++) {
        for (uint32_t i = 0; i < survey->part_count; i++) {
            if (survey->parts[i].owner != i || states[i] != UNDECIDED)
                continue;
            verdicts[i].is_sledless = true;
            flow_read(&flow, survey, i);
            verdicts[i].refusal =
                flow.refusal ? flow.refusal : windows_choose(&windows, &flow, effort);
            if (!verdicts[i].refusal)
                stubs_add(&stubs, &windows);
            if (!verdicts[i].refusal || flow.refusal)
                states[i] = DECIDED;
        }
    }
    for (size_t i = 0; i < survey->part_count; i++)
        if (verdicts[i].refusal && survey->parts[i].has_caller)
            stubs_leave_out(&stubs, &survey->parts[i]);
    windows_free(&windows);
    flow_free(&flow);
    free(states);
    return stubs_close(&stubs, plan) ? NULL : "its stubs would take more than 2 GiB";
}

struct sled_map sled_map_like(const struct sled_map *map)
{
    struct sled_map like = {.machine = map->machine, .build_id_size = map->build_id_size};
    memcpy(like.build_id, map->build_id, sizeof like.build_id);
    return like;
}
