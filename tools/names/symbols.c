#include "tools/names/symbols.h"

#include "tools/base/array.h"
#include "tools/names/debug_file.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

struct symbols *symbols_new(struct bytes path)
{
    struct symbols *symbols = array_new(1, sizeof *symbols);
    symbols->module.path = memcpy(array_new(path.size + 1, 1), path.start, path.size);
    symbols->module.build_id = symbols->map.build_id;
    return symbols;
}

struct symbols *symbols_of_block(const struct fdr_block *block)
{
    const struct fdr_names_block *head = (const void *)block->payload;
    char *build_id = (char *)block->payload + sizeof *head, *path = build_id + head->build_id_size;
    char *addresses = path + head->path_size;
    struct symbols *symbols = symbols_new((struct bytes){path, head->path_size});
    struct sled_map *map = &symbols->map;
    symbols->module.build_id_size = map->build_id_size =
        MIN(head->build_id_size, SLED_BUILD_ID_MAX);
    memcpy(map->build_id, build_id, map->build_id_size);
    map->function_count = head->function_count;
    map->functions = array_new(map->function_count, sizeof *map->functions);
    map->names = addresses + map->function_count * sizeof(uint64_t);
    symbols->borrows_names = true;
    for (uint32_t i = 0; i < map->function_count; i++) {
        memcpy(&map->functions[i].address, addresses + i * sizeof(uint64_t), sizeof(uint64_t));
        map->functions[i].name = (uint32_t)map->names_size;
        map->names_size += strlen(map->names + map->names_size) + 1;
    }
    return symbols;
}

const char *symbols_read_elf(struct symbols *symbols, int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *failure = sled_map_read(&symbols->map, elf);
    elf_end(elf);
    symbols->module.build_id_size = symbols->map.build_id_size;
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

static bool same_build_id(const struct sled_map *a, const struct sled_map *b)
{
    return a->build_id_size == b->build_id_size &&
           !memcmp(a->build_id, b->build_id, a->build_id_size);
}

bool symbols_match(const struct symbols *a, const struct symbols *b)
{
    if (a->map.function_count != b->map.function_count || !same_build_id(&a->map, &b->map))
        return false;
    for (uint32_t i = 0; i < a->map.function_count; i++) {
        const char *name = sled_map_name(&a->map, i), *other = sled_map_name(&b->map, i);
        if (a->map.functions[i].address != b->map.functions[i].address ||
            (!a->map.build_id_size && *name && *other && strcmp(name, other) != 0))
            return false;
    }
    return true;
}

int64_t symbols_index(const struct symbols *symbols, uint32_t id)
{
    if (symbols->is_yaml)
        return (int64_t)table_get(&symbols->by_yaml_id, id) - 1;
    return id <= symbols->map.function_count ? (int64_t)id - 1 : -1;
}

static size_t count_names(const struct sled_map *map)
{
    size_t count = 0;
    for (uint32_t i = 0; i < map->function_count; i++)
        count += *sled_map_name(map, i) != '\0';
    return count;
}

static void name_from_debug_file(struct symbols *symbols, struct words debug_dirs)
{
    int fd = open_debug_file(&symbols->module, debug_dirs);
    if (fd < 0)
        return;
    struct sled_map *map = &symbols->map, found = {.function_count = map->function_count};
    found.functions = array_new(found.function_count, sizeof *found.functions);
    for (uint32_t i = 0; i < found.function_count; i++)
        found.functions[i].address = map->functions[i].address;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!sled_map_read_symbols(&found, elf) && count_names(&found) > count_names(map)) {
        struct sled_map stripped = *map;
        map->functions = found.functions;
        map->names = found.names;
        found.functions = stripped.functions;
        found.names = symbols->borrows_names ? NULL : stripped.names;
        symbols->borrows_names = false;
    }
    sled_map_free(&found);
    elf_end(elf);
    close(fd);
}

const char *symbols_name(struct symbols *symbols, uint32_t index, struct words debug_dirs)
{
    if (!symbols->debug_file_sought && count_names(&symbols->map) < symbols->map.function_count)
        name_from_debug_file(symbols, debug_dirs);
    symbols->debug_file_sought = true;
    return sled_map_name(&symbols->map, index);
}
