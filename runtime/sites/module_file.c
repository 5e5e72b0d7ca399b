#include "runtime/sites/module_file.h"

#include "fdr/base/hash.h"

#include <string.h>

uint64_t module_fingerprint(const struct dl_phdr_info *loaded)
{
    uint64_t sum = hash_bytes(loaded->dlpi_addr, loaded->dlpi_name, strlen(loaded->dlpi_name));
    sum = hash_bytes(sum, loaded->dlpi_phdr, loaded->dlpi_phnum * sizeof *loaded->dlpi_phdr);
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr;
         segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++)
        if (segment->p_type == PT_NOTE && segment->p_vaddr)
            sum = hash_bytes(sum, (void *)(loaded->dlpi_addr + segment->p_vaddr), segment->p_memsz);
    return sum;
}

uint64_t module_key(const struct module *module)
{
    const struct sled_map *map = &module->map;
    uint64_t key = hash_bytes(map->names_size, module->path, strlen(module->path));
    key = hash_bytes(key, map->build_id, map->build_id_size);
    if (!map->build_id_size)
        key = hash_bytes(key, map->names, map->names_size);
    return hash_bytes(key, map->functions, map->function_count * sizeof *map->functions) | 1;
}

/* Where the key is, or where it may go; NULL if its neighbourhood is full. */
static _Atomic uint64_t *named_slot(struct pool *pool, uint64_t key)
{
    enum { NEIGHBOURS = 64 };
    for (uint64_t i = 0; i < NEIGHBOURS; i++) {
        _Atomic uint64_t *slot = &pool->header->named_keys[(key / 2 + i) % POOL_NAMED_KEYS];
        if (!*slot || *slot == key)
            return slot;
    }
    return NULL;
}

bool module_add_names(const struct module *module, struct pool *pool)
{
    const struct sled_map *map = &module->map;
    uint64_t key = module->library->key, free_slot = 0;
    _Atomic uint64_t *slot = named_slot(pool, key);
    if (slot && *slot == key)
        return true;
    struct scratch addresses = {0};
    if (!scratch_reserve(&addresses, map->function_count * sizeof(uint64_t)))
        return false;
    for (uint32_t i = 0; i < map->function_count; i++)
        ((uint64_t *)addresses.bytes)[i] = map->functions[i].address;
    struct fdr_names_block block = {key, map->function_count, map->build_id_size,
                                    (uint32_t)strlen(module->path)};
    const struct iovec parts[] = {
        {&block, sizeof block},          {(void *)map->build_id, map->build_id_size},
        {module->path, block.path_size}, {addresses.bytes, map->function_count * sizeof(uint64_t)},
        {map->names, map->names_size},
    };
    bool added = pool_add_block(pool, FDR_BLOCK_NAMES, parts, sizeof parts / sizeof *parts);
    scratch_free(&addresses);
    /* A recorder can write many names out while we patch. */
    if (map->names_size > POOL_CHUNK_MAX)
        pool_wake_recorder(pool);
    if (added && slot)
        atomic_compare_exchange_strong(slot, &free_slot, key);
    return added;
}
