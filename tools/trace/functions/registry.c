#include "tools/trace/functions/registry.h"

#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/names/symbols.h"
#include "tools/trace/functions/catalog.h"
#include "tools/trace/instr_map.h"

#include <inttypes.h>
#include <stdlib.h>

/* Tables lead to an index plus 1. */
struct registry {
    struct symbols **modules;
    size_t module_count;
    bool has_map;          /* The first module is --instr_map's. */
    struct table by_build; /* Modules, by a hash of their build id or path. */
    struct table by_block; /* Modules, by the address of a names block's payload. */
    struct table by_index; /* Functions, by module and index; by id if nothing names them. */
    struct table by_name;  /* Scopes, by a hash of their name. */
    char **stand_ins;
    size_t stand_in_count;
};

enum { NO_MODULE = 0 };

static uint64_t hash_of_build(const struct module *module)
{
    return module->build_id_size ? table_hash(module->build_id, module->build_id_size)
                                 : table_hash(module->path, strlen(module->path));
}

/* Its number from 1, which an equal module that came earlier shares. */
static uint32_t add_module(struct registry *registry, struct symbols *symbols)
{
    uint32_t number = 0;
    if (registry->has_map && symbols_match(registry->modules[0], symbols))
        number = 1;
    uint64_t key = hash_of_build(&symbols->module);
    for (uint32_t other; !number && (other = table_get(&registry->by_build, key)); key++)
        number = symbols_match(registry->modules[other - 1], symbols) ? other : 0;
    if (number) {
        symbols_free(symbols);
        return number;
    }
    ARRAY_ADD(registry->modules, registry->module_count) = symbols;
    table_set(&registry->by_build, key, (uint32_t)registry->module_count);
    return (uint32_t)registry->module_count;
}

static uint32_t module_of_block(struct registry *registry, const struct fdr_block *block)
{
    uint32_t number = table_get(&registry->by_block, (uintptr_t)block->payload);
    if (!number)
        table_set(&registry->by_block, (uintptr_t)block->payload,
                  number = add_module(registry, symbols_of_block(block)));
    return number;
}

/* Whether the map is of one of the log's files, or the log has none to compare it with. */
static bool map_suits(struct registry *registry, const struct log *log)
{
    bool has_modules = false;
    for (size_t i = 0; i < log->file.block_count; i++) {
        const struct fdr_block *block = &log->file.blocks[i];
        has_modules |= block->type == FDR_BLOCK_NAMES;
        if (block->type == FDR_BLOCK_NAMES && module_of_block(registry, block) == 1)
            return true;
    }
    return !has_modules;
}

bool registry_open(struct trace *trace)
{
    struct trace_source *source = trace->source;
    struct registry *registry = source->registry = array_new(1, sizeof *registry);
    const char *path = source->request.instr_map;
    if (!path)
        return true;
    struct symbols *map = symbols_of_file(path);
    if (!map)
        return false;
    ARRAY_ADD(registry->modules, registry->module_count) = map;
    registry->has_map = true;
    bool suits = map->is_yaml;
    for (size_t i = 0; i < source->log_count && !suits; i++)
        suits = map_suits(registry, &source->logs[i]);
    if (!suits)
        say("%s does not match %s: %s; leave out --instr_map, since the log names its functions",
            path, source->logs[0].path,
            map->module.build_id_size
                ? "no file in the log has its build id"
                : "it has no build id, and no file in the log has its functions");
    return suits;
}

void registry_close(struct trace *trace)
{
    struct registry *registry = trace->source->registry;
    if (!registry)
        return;
    for (size_t i = 0; i < registry->module_count; i++)
        symbols_free(registry->modules[i]);
    for (size_t i = 0; i < registry->stand_in_count; i++)
        free(registry->stand_ins[i]);
    free(registry->modules);
    free(registry->stand_ins);
    table_free(&registry->by_build);
    table_free(&registry->by_block);
    table_free(&registry->by_index);
    table_free(&registry->by_name);
    free(registry);
}

static uint32_t add_function(struct trace *trace, struct table *table, uint64_t key,
                             struct function function)
{
    function.name = function.raw_name;
    ARRAY_ADD(trace->functions, trace->function_count) = function;
    table_set(table, key, (uint32_t)trace->function_count);
    return (uint32_t)trace->function_count;
}

static uint32_t find_scope(struct trace *trace, const char *name, uint32_t id)
{
    struct table *table = &trace->source->registry->by_name;
    uint64_t key = table_hash(name, strlen(name));
    for (uint32_t number; (number = table_get(table, key)); key++)
        if (!strcmp(trace->functions[number - 1].raw_name, name))
            return number;
    return add_function(trace, table, key,
                        (struct function){.raw_name = name, .id = id, .is_scope = true});
}

/* In the forms of llvm-xray, but for a stripped file. */
static const char *stand_in(struct registry *registry, const struct symbols *symbols,
                            const struct function *function)
{
    struct text name = {0};
    if (!symbols)
        text_format(&name, "#%" PRIu32, function->id);
    else if (symbols->is_yaml)
        text_format(&name, "@(%" PRIx64 ")", function->address);
    else
        text_format(&name, "%s+0x%" PRIx64, basename(symbols->module.path), function->address);
    return ARRAY_ADD(registry->stand_ins, registry->stand_in_count) = text_string(&name);
}

static uint32_t find_function(struct trace *trace, uint32_t module, uint32_t index, uint32_t id)
{
    struct registry *registry = trace->source->registry;
    uint64_t key = function_key(module, index);
    uint32_t number = table_get(&registry->by_index, key);
    if (number)
        return number;
    struct symbols *symbols = module == NO_MODULE ? NULL : registry->modules[module - 1];
    struct function function = {.raw_name = "", .id = id};
    if (symbols) {
        symbols->module.is_program |= id == index + 1;
        function.module = &symbols->module;
        function.symbols = symbols;
        function.index = index;
        function.address = symbols->map.functions[index].address;
        function.raw_name = symbols_name(symbols, index, trace->source->request.debug_dirs);
    }
    if (!*function.raw_name)
        function.raw_name = stand_in(registry, symbols, &function);
    return add_function(trace, &registry->by_index, key, function);
}

static uint32_t identify(struct trace *trace, struct log *log, uint32_t image, uint32_t id)
{
    struct registry *registry = trace->source->registry;
    struct meaning meaning = catalog_meaning(log->catalog, image, id);
    if (meaning.scope)
        return find_scope(trace, meaning.scope, id);
    if (meaning.names)
        return find_function(trace, module_of_block(registry, meaning.names), meaning.index, id);
    int64_t index = registry->has_map && !log->catalog->names.count
                        ? symbols_index(registry->modules[0], id)
                        : -1;
    if (index >= 0)
        return find_function(trace, 1, (uint32_t)index, id);
    log->unnamed_functions++;
    return find_function(trace, NO_MODULE, id, id);
}

uint32_t register_function(struct trace *trace, struct log *log, uint32_t image, uint32_t id)
{
    uint32_t number = table_get(&log->functions, function_key(image, id));
    if (!number)
        table_set(&log->functions, function_key(image, id),
                  number = identify(trace, log, image, id));
    return number - 1;
}
