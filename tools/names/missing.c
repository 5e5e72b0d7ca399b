#include "tools/names/missing.h"

#include "tools/base/array.h"
#include "tools/names/debug_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

uint32_t names_count_missing(const struct sled_map *map)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->function_count; i++)
        count += !*sled_map_name(map, i);
    return count;
}

/* Gives function i the name names[i], where that is not NULL. */
static void rename_functions(struct sled_map *map, const char **names)
{
    size_t size = 0;
    for (uint32_t i = 0; i < map->function_count; i++) {
        names[i] = names[i] ? names[i] : sled_map_name(map, i);
        size += strlen(names[i]) + 1;
    }
    char *all = size && size <= UINT32_MAX ? malloc(size) : NULL, *end = all;
    if (!all)
        return;
    for (uint32_t i = 0; i < map->function_count; i++) {
        map->functions[i].name = (uint32_t)(end - all);
        end = stpcpy(end, names[i]) + 1;
    }
    free(map->names);
    map->names = all;
    map->names_size = size;
}

/* A full table of symbols chooses better among aliases than .dynsym could, so it `overrules`;
 * but not a public name such as write with an internal one such as __GI___write. */
static void take_symbols(struct sled_map *map, Elf *elf, bool overrules)
{
    struct sled_map found = {.function_count = map->function_count,
                             .functions = calloc(map->function_count, sizeof *found.functions)};
    const char **names = calloc(map->function_count, sizeof *names);
    for (uint32_t i = 0; found.functions && i < found.function_count; i++)
        found.functions[i] = map->functions[i];
    if (names && found.functions && !sled_map_read_symbols(&found, elf)) {
        for (uint32_t i = 0; i < map->function_count; i++) {
            const char *known = sled_map_name(map, i), *offered = sled_map_name(&found, i);
            bool is_internal = *offered == '_' && *known != '_';
            if (!*offered || (*known && (!overrules || is_internal)))
                continue;
            names[i] = sled_map_name(&found, i);
            map->functions[i].size = found.functions[i].size;
        }
        rename_functions(map, names);
    }
    free(names);
    sled_map_free(&found);
}

struct nameless {
    uint64_t address;
    const char **name;
};

struct nameless_list {
    struct nameless *items; /* By address. */
    size_t count;
};

static int by_address(const void *a, const void *b)
{
    return ORDER(((const struct nameless *)a)->address, ((const struct nameless *)b)->address);
}

static const char *raw_name_of(Dwarf_Die *function)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *name = NULL;
    for (size_t i = 0; !name && i < sizeof kinds / sizeof *kinds; i++)
        name = dwarf_formstring(dwarf_attr_integrate(function, kinds[i], &(Dwarf_Attribute){0}));
    return name;
}

static int take_function(Dwarf_Die *function, void *pointer)
{
    const struct nameless_list *list = pointer;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;) {
        const struct nameless *found = bsearch(&(struct nameless){.address = start}, list->items,
                                               list->count, sizeof *found, by_address);
        if (found && !*found->name)
            *found->name = raw_name_of(function);
    }
    return DWARF_CB_OK;
}

/* For a file that has kept its DWARF but not its local symbols, as after `ld -x`. */
static void take_dwarf(struct sled_map *map, const struct elf_file *file)
{
    /* libdw would open whatever path this section names. */
    if (elf_file_section(file, ".gnu_debugaltlink").size)
        return;
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    const char **names = calloc(map->function_count, sizeof *names);
    struct nameless_list list = {calloc(map->function_count, sizeof *list.items), 0};
    if (dwarf && names && list.items) {
        for (uint32_t i = 0; i < map->function_count; i++)
            if (!*sled_map_name(map, i))
                list.items[list.count++] = (struct nameless){map->functions[i].address, &names[i]};
        qsort(list.items, list.count, sizeof *list.items, by_address);
        Dwarf_Die die;
        uint8_t type;
        for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL);)
            if (type == DW_UT_compile)
                dwarf_getfuncs(&die, take_function, &list, 0);
        rename_functions(map, names);
    }
    free(list.items);
    free(names);
    dwarf_end(dwarf);
}

static bool take_names(const struct elf_file *file, enum debug_source source, void *map)
{
    take_symbols(map, file->elf, source == DEBUG_SEPARATE_FILE || source == DEBUG_SERVER);
    if (names_count_missing(map))
        take_dwarf(map, file);
    return !names_count_missing(map);
}

void names_find_missing(struct sled_map *map, const char *path, pid_t pid, struct words debug_dirs)
{
    struct module module = {path, map->build_id, map->build_id_size, false};
    if (names_count_missing(map))
        debug_files_search(&(struct debug_search){&module, map, pid, debug_dirs, take_names, map});
}
