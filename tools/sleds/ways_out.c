#include "tools/sleds/ways_out.h"

#include "tools/base/array.h"

#include <stdlib.h>

static int compare_addresses(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool has(const uint64_t *sorted, size_t count, uint64_t address)
{
    return bsearch(&address, sorted, count, sizeof address, compare_addresses);
}

struct ways_out ways_out_find(struct binary *binary, uint32_t index)
{
    const struct sled_map *map = &binary->map;
    const struct sled_function *function = &map->functions[index];
    uint32_t part = survey_part_at(&binary->survey, function->address);
    if (part == NO_PART || binary->survey.parts[part].owner == NO_PART)
        return (struct ways_out){0};
    struct flow *flow = &binary->flow;
    flow_read(flow, &binary->survey, binary->survey.parts[part].owner);

    /* Where the exit sleds start, and the returns and jumps that they stand before. */
    uint64_t *starts = array_new(function->sled_count, sizeof *starts);
    uint64_t *recorded = array_new(function->sled_count, sizeof *recorded);
    size_t count = 0;
    for (uint32_t i = 0; i < function->sled_count; i++) {
        struct sled_site site = binary_site(binary, &map->sleds[function->first_sled + i]);
        if (site.kind != SLED_EXIT && site.kind != SLED_TAIL)
            continue;
        starts[count] = site.address;
        recorded[count++] =
            site.address + (sled_is_return(map, &site) ? 0 : sled_arch_of(map)->size(site.kind));
    }
    qsort(starts, count, sizeof *starts, compare_addresses);
    qsort(recorded, count, sizeof *recorded, compare_addresses);
    struct ways_out found = {.is_complete = !flow->refusal};
    for (const struct node *node = flow->nodes; node < flow->nodes + flow->count; node++) {
        /* `luge cc gcc` may move a sled behind the function, with an unwind table of its own. */
        if (node->is_exit && node->bytes && !has(recorded, count, node->instruction.address) &&
            !has(starts, count, node->instruction.target))
            ARRAY_ADD(found.unrecorded, found.count) = node->instruction.address;
    }
    free(starts);
    free(recorded);
    return found;
}
