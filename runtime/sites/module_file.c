#include "runtime/sites/module_file.h"

#include "fdr/base/hash.h"
#include "fdr/base/scratch.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/recorder.h"
#include "fdr/protocol/questions.h"
#include "runtime/os/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static uint64_t hash_headers(const ElfW(Phdr) * segments, size_t count)
{
    return hash_bytes(0, segments, count * sizeof *segments);
}

static uint64_t hash_notes(uintptr_t base, const ElfW(Phdr) * segments, size_t count)
{
    uint64_t sum = base;
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_NOTE && segment->p_vaddr)
            sum = hash_bytes(sum, (void *)(base + segment->p_vaddr), segment->p_memsz);
    return sum;
}

uint64_t module_fingerprint(const struct dl_phdr_info *loaded)
{
    uint64_t sum = hash_word(hash_headers(loaded->dlpi_phdr, loaded->dlpi_phnum),
                             hash_notes(loaded->dlpi_addr, loaded->dlpi_phdr, loaded->dlpi_phnum));
    return hash_bytes(sum, loaded->dlpi_name, strlen(loaded->dlpi_name));
}

void module_note_headers(struct module *module)
{
    const struct live_code *code = &module->code;
    module->headers_hash = hash_headers(code->segments, code->segment_count);
    module->notes_hash = hash_notes(code->base, code->segments, code->segment_count);
}

bool module_is_still_loaded(const struct module *module)
{
    const struct live_code *code = &module->code;
    const uint32_t *first = (const void *)code->segments;
    const uint32_t *last = (const uint32_t *)(code->segments + code->segment_count) - 1;
    return compare_safely(first, 0) != WORD_UNREADABLE &&
           compare_safely(last, 0) != WORD_UNREADABLE &&
           hash_headers(code->segments, code->segment_count) == module->headers_hash &&
           hash_notes(code->base, code->segments, code->segment_count) == module->notes_hash &&
           !live_was_reloaded(code);
}

uint64_t module_key(const struct module *module)
{
    const struct sled_map *map = &module->map;
    uint64_t key = hash_bytes(map->names_size, module->path, strlen(module->path));
    key = hash_bytes(key, map->build_id, map->build_id_size);
    if (!map->build_id_size)
        key = hash_bytes(key, map->names, map->names_size);
    key = hash_bytes(key, map->functions, map->function_count * sizeof *map->functions) | 1;
    return map->debug_stamp ? (uint64_t)map->debug_stamp << 32 | (uint32_t)key : key;
}

uint64_t module_add_names(const struct module *module, struct pool *pool)
{
    const struct sled_map *map = &module->map;
    uint64_t key = module->library->key, offset = pool_find_block(pool, key).offset;
    if (offset)
        return offset;
    struct scratch addresses = {0};
    if (!scratch_reserve(&addresses, map->function_count * sizeof(uint64_t)))
        return 0;
    for (uint32_t i = 0; i < map->function_count; i++)
        ((uint64_t *)addresses.bytes)[i] = map->functions[i].address;
    struct fdr_names_block block = {key, map->function_count, map->build_id_size,
                                    (uint32_t)strlen(module->path)};
    const struct iovec parts[] = {
        {&block, sizeof block},          {(void *)map->build_id, map->build_id_size},
        {module->path, block.path_size}, {addresses.bytes, map->function_count * sizeof(uint64_t)},
        {map->names, map->names_size},
    };
    offset = pool_add_block(pool, FDR_BLOCK_NAMES, key, parts, sizeof parts / sizeof *parts);
    scratch_free(&addresses);
    /* A recorder can write many names out while we patch. */
    if (map->names_size > POOL_CHUNK_MAX)
        pool_wake_recorder(pool);
    return offset;
}

static bool lacks_names(const struct sled_map *map)
{
    for (uint32_t i = 0; i < map->function_count; i++)
        if (!*sled_map_name(map, i))
            return true;
    return false;
}

static void take_names(struct sled_map *map, struct block_view block)
{
    struct fdr_names_block head;
    if (block.type != FDR_BLOCK_NAMES || block.size < sizeof head)
        return;
    memcpy(&head, block.payload, sizeof head);
    uint64_t start = sizeof head + (uint64_t)head.build_id_size + head.path_size +
                     head.function_count * sizeof(uint64_t);
    char *names = head.function_count == map->function_count && start < block.size
                      ? calloc(block.size - start + 1, 1)
                      : NULL;
    if (!names)
        return;
    size_t size = block.size - start, at = 0;
    memcpy(names, block.payload + start, size);
    for (uint32_t i = 0; i < map->function_count; i++) {
        map->functions[i].name = (uint32_t)at;
        at = MIN(at + strlen(names + at) + 1, size);
    }
    free(map->names);
    map->names = names;
    map->names_size = size;
}

void module_seek_names(struct module *module)
{
    struct sink *sink = process.sink;
    if (!sink || module->names_sought_in == sink->number)
        return;
    module->names_sought_in = sink->number;
    if (module->file || !pool_has_recorder(&sink->pool) || !lacks_names(&module->map))
        return;
    uint64_t offset = module_add_names(module, &sink->pool);
    int64_t answer = offset ? question_ask(&sink->pool, QUESTION_NAMES, offset) : 0;
    if (answer > 0)
        take_names(&module->map, pool_block_at(&sink->pool, (uint64_t)answer));
}
