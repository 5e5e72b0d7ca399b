#include "tools/names/symbols.h"

#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/names/block.h"
#include "tools/names/missing.h"

#include <stdlib.h>

struct symbols *symbols_new(struct bytes path)
{
    struct symbols *symbols = array_new(1, sizeof *symbols);
    symbols->module.path = memcpy(array_new(path.size + 1, 1), path.start, path.size);
    symbols->module.build_id = symbols->map.build_id;
    return symbols;
}

struct symbols *symbols_of_block(const struct fdr_block *block)
{
    struct sled_map map;
    struct bytes path;
    /* The reader has checked the block. */
    if (!names_block_read((struct bytes){(const char *)block->payload, block->size}, &map, &path))
        fail(EXIT_FAILURE, "out of memory");
    struct symbols *symbols = symbols_new(path);
    symbols->map = map;
    symbols->module.build_id_size = map.build_id_size;
    symbols->borrows_names = true;
    return symbols;
}

const char *symbols_read_elf(struct symbols *symbols, int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *failure = sled_map_read(&symbols->map, elf);
    elf_end(elf);
    symbols->module.build_id_size = symbols->map.build_id_size;
    if (symbols->map.loss)
        return symbols->map.loss;
    if (!failure && !symbols->map.function_count)
        return "it has no xray_instr_map section; build it with `luge cc` or -fxray-instrument";
    return failure;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->borrows_names)
        symbols->map.names = NULL;
    sled_map_free(&symbols->map);
    table_free(&symbols->by_yaml_id);
    free(symbols->yaml_ids);
    free((char *)symbols->module.path);
    free(symbols);
}

bool symbols_match(const struct symbols *a, const struct symbols *b)
{
    return sled_map_is_same_build(&a->map, &b->map);
}

int64_t symbols_index(const struct symbols *symbols, uint32_t id)
{
    if (symbols->is_yaml)
        return (int64_t)table_get(&symbols->by_yaml_id, id) - 1;
    return id <= symbols->map.function_count ? (int64_t)id - 1 : -1;
}

const char *symbols_name(struct symbols *symbols, uint32_t index, struct words debug_dirs)
{
    struct sled_map *map = &symbols->map;
    if (!symbols->debug_file_sought && !symbols->is_yaml && names_count_missing(map)) {
        if (symbols->borrows_names)
            map->names = memcpy(array_new(map->names_size, 1), map->names, map->names_size);
        symbols->borrows_names = false;
        names_find_missing(map, symbols->module.path, 0, debug_dirs);
    }
    symbols->debug_file_sought = true;
    return sled_map_name(map, index);
}
