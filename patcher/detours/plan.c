#include "patcher/detours/plan.h"

#include "fdr/base/hash.h"
#include "fdr/base/search.h"
#include "patcher/sled_map.h"

static bool is_consistent(const struct plan *plan)
{
    const struct plan_header *header = plan->header;
    bool right = header->frame_index <= header->island_index &&
                 header->island_index + (uint64_t)sizeof(struct plan_index) <= header->frames &&
                 header->frames <= header->stubs_size;
    for (uint32_t i = 0; i < header->function_count; i++) {
        const struct plan_function *function = &plan->functions[i];
        right &=
            (uint64_t)function->first_window + function->window_count <= header->window_count &&
            (uint64_t)function->first_sled + function->sled_count <= header->sled_count &&
            !function->sled_count == !function->window_count;
    }
    for (uint32_t i = 0; i < header->window_count; i++)
        right &= plan->windows[i].size <= WINDOW_SIZE_MAX &&
                 plan->windows[i].size >= (plan->windows[i].flags & WINDOW_LEADS_TO_STUB ? 4 : 2);
    for (uint32_t i = 0; i < header->sled_count; i++)
        right &= plan->sleds[i].offset < header->frame_index && plan->sleds[i].kind <= SLED_TAIL;
    for (uint32_t i = 0; i < header->link_count; i++)
        right &= plan->links[i] + sizeof(uint32_t) <= header->stubs_size;
    return right;
}

bool plan_view(struct plan *plan, const void *bytes, size_t size)
{
    const struct plan_header *header = plan->header = bytes;
    if (size < sizeof *header || header->version != PLAN_VERSION)
        return false;
    plan->size = sizeof *header + header->function_count * sizeof *plan->functions +
                 header->window_count * sizeof *plan->windows +
                 header->sled_count * sizeof *plan->sleds +
                 header->link_count * sizeof *plan->links + header->stubs_size;
    if (plan->size > size)
        return false;
    plan->functions = (const void *)(header + 1);
    plan->windows = (const void *)(plan->functions + header->function_count);
    plan->sleds = (const void *)(plan->windows + header->window_count);
    plan->links = (const void *)(plan->sleds + header->sled_count);
    plan->stubs = (const void *)(plan->links + header->link_count);
    return is_consistent(plan);
}

const struct plan_index_entry *plan_index_find(const struct plan_index *index, uintptr_t address)
{
    intptr_t offset = (intptr_t)(address - (uintptr_t)index);
    size_t after = COUNT_BEFORE(i, index->count, index->entries[i].code <= offset);
    return after ? &index->entries[after - 1] : NULL;
}

uint64_t plan_sum(const struct plan_function *function, const void *hot, const void *cold)
{
    return hash_bytes(hash_bytes(0, hot, function->parts[0].size), cold, function->parts[1].size);
}
