#include "patcher/arch.h"

const char *sled_check(const struct sled_map *map, const struct sled_site *site)
{
    const struct sled_arch *arch = sled_arch_of(map);
    if (site->kind >= SLED_KIND_COUNT)
        return "its kind is unknown";
    if (!site->code || site->available < arch->size(site->kind))
        return "it lies outside the file's code";
    if (sled_is_event(site->kind) && map->machine == EM_X86_64 && map->has_clang14)
        return "clang 14's event sleds overwrite live stack data";
    return arch->check(site);
}

static bool is_entry(uint8_t kind)
{
    return kind == SLED_ENTRY || kind == SLED_ENTRY_WITH_ARGUMENT;
}

const char *sled_check_function(const struct sled_map *map, uint32_t function)
{
    const struct sled_function *entry = &map->functions[function];
    if (entry->shares_a_sled)
        return "the linker's --icf has merged a part of its function with another function's";
    if (!map->has_patchable_entries || !entry->sled_count)
        return NULL;
    for (uint32_t i = 0; i < entry->sled_count; i++)
        if (is_entry(map->sleds[entry->first_sled + i].kind))
            return NULL;
    return "clang wrote the nops of patchable-function-entry in place of its function's entry sled";
}

bool sled_may_be_in_loop(const struct sled_map *map, uint32_t function,
                         const struct sled_site *first)
{
    enum { PAST_LAST_SLED = 512 };
    const struct sled_function *entry = &map->functions[function];
    const struct sled *sleds = &map->sleds[entry->first_sled];
    if (!entry->sled_count || !is_entry(first->kind))
        return false;
    /* The function's first block was empty, and the next became a part of its own. */
    if (entry->size && sleds->address - entry->address >= entry->size)
        return true;
    uint64_t end = entry->size ? entry->address + entry->size
                               : sleds[entry->sled_count - 1].address + PAST_LAST_SLED;
    uint64_t size = end - sleds->address,
             start = first->address - (sleds->address - entry->address);
    return sled_arch_of(map)->may_be_in_loop(
        first, size < first->available ? size : first->available, start);
}
