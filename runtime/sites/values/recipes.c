#include "runtime/sites/values/recipes.h"

#include "fdr/base/sparse.h"
#include "fdr/pool/blocks.h"
#include "fdr/protocol/outcome.h"
#include "runtime/event/timing/fast.h"
#include "runtime/event/values/capture.h"
#include "runtime/event/values/descriptors.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/values/book.h"
#include "runtime/sites/values/trust.h"

#include <stdlib.h>

#define KEPT_PATH_NS (100 * NS_PER_MS)

static bool has_args, has_libcalls;
static size_t args_count, first_args_number;
static uint64_t added_size;
static uint32_t version; /* Rises when the recorder's answers may have changed. */

void recipes_configure(const struct options *options, size_t first_number)
{
    has_args = (args_count = options->args.count);
    has_libcalls = options->libcalls;
    first_args_number = first_number;
    added_size = 0;
    version++;
    if (has_libcalls)
        locks_forget_readers();
}

void recipes_note_added(uint64_t size)
{
    if (size <= added_size)
        return;
    has_args = true;
    added_size = size;
    version++;
}

bool recipes_want_libcalls(void)
{
    return has_libcalls;
}

/* Returns whether it has found new ones. */
static bool add_continuations(struct book *book, const struct module *module)
{
    bool has_added = false;
    for (uint32_t i = 0; i < module->map.function_count; i++) {
        const struct sled_function *function = &module->map.functions[i];
        const struct recipe *recipe = book_find(book, function->address);
        uint32_t count = recipe && recipe->role != ROLE_NONE ? function->sled_count : 0;
        for (uint32_t sled = function->first_sled; count--; sled++) {
            struct live_jump jump = live_tail_jump(&module->code, sled);
            if (jump.target && !jump.slot)
                has_added |= book_add_continuation(book, jump.target - module->file->code.base);
        }
    }
    return has_added;
}

/* NULL if the module's file has none. */
static struct book *book_of(const struct module *module)
{
    struct module *file = module->file ? module->file : (struct module *)module;
    if (file->book_version != version) {
        file->book_version = version;
        book_close(file->book);
        file->book =
            (has_args || has_libcalls) && process.sink ? book_open(file, added_size) : NULL;
        while (has_libcalls && module->file && add_continuations(file->book, module))
            continue;
    }
    return file->book;
}

static const struct recipe *recipe_for(const struct module *module, uint32_t function)
{
    return book_find(book_of(module), module->map.functions[function].address);
}

bool recipes_is_libcall(const struct module *module, uint32_t function)
{
    const struct recipe *recipe = has_libcalls ? recipe_for(module, function) : NULL;
    return recipe && recipe->role != ROLE_NONE;
}

static const char *name_for(const struct module *module, uint32_t function)
{
    const struct recipe *recipe = recipe_for(module, function);
    return recipe && *recipe_libcall(recipe) ? recipe_libcall(recipe)
                                             : sled_map_name(&module->map, function);
}

void recipes_name_libcalls(struct module *module)
{
    struct sled_map *map = &module->map;
    size_t size = 0;
    for (uint32_t i = 0; has_libcalls && i < map->function_count; i++)
        size += strlen(name_for(module, i)) + 1;
    char *names = size ? malloc(size) : NULL, *at = names;
    if (!names)
        return;
    for (uint32_t i = 0; i < map->function_count; i++) {
        const char *name = name_for(module, i);
        map->functions[i].name = (uint32_t)(at - names);
        at = stpcpy(at, name) + 1;
    }
    free(map->names);
    map->names = names;
    map->names_size = size;
}

static bool add_layout(struct sink *sink, const struct recipe *recipe)
{
    const struct iovec block = {(void *)recipe_layout(recipe), recipe->layout_size};
    return !recipe->capture_count || pool_find_block(&sink->pool, recipe->key).payload ||
           pool_add_block(&sink->pool, FDR_BLOCK_LAYOUT, recipe->key, &block, 1);
}

static bool make_table(void)
{
    void *table =
        recipes_by_id ? recipes_by_id : sparse_map(ID_LIMIT * sizeof(void *), SPARSE_ZEROS);
    if (table != MAP_FAILED)
        recipes_by_id = table;
    return table != MAP_FAILED;
}

static void give(uint32_t id, const struct recipe *recipe)
{
    if (!recipe && !has_values(id))
        return;
    recipes_by_id[id] = recipe;
    if (recipe)
        process.ids[id] |= ID_VALUES;
    else
        process.ids[id] &= (uint16_t)~ID_VALUES;
    untimed_end(id);
}

static void give_to_module(const struct module *module)
{
    const char *complaint = NULL;
    uint32_t complaints = 0, without_room = 0;
    uint64_t matches = 0;
    for (uint32_t i = 0, id = module->library->first_id; i < module->map.function_count;
         i++, id++) {
        const struct recipe *recipe =
            id_tables->choices[id] & CHOICE_ABSENT ? NULL : recipe_for(module, i);
        matches |= recipe ? recipe->matches : 0;
        if (recipe && *recipe_complaint(recipe) && !complaints++)
            complaint = recipe_complaint(recipe);
        if (recipe && !recipe->capture_count && recipe->role == ROLE_NONE)
            recipe = NULL;
        if (recipe && !(make_table() && add_layout(process.sink, recipe)))
            recipe = NULL, without_room++;
        give(id, recipe);
    }
    for (size_t i = 0; i < args_count; i++)
        if (matches >> i & 1)
            outcome_note_match(process.sink->pool.header->outcome.matched, first_args_number + i);
    if (complaints > 1)
        warning("%s; %u more functions of %s lack values", complaint, complaints - 1, module->path);
    else if (complaints)
        warning("%s", complaint);
    if (without_room)
        warning("there is no room for the values of %u functions; free some memory or disk space",
                without_room);
}

void recipes_update(bool imports_are_hooked)
{
    static uint32_t trusted_in;
    if (!process.sink || !(has_args || has_libcalls || recipes_by_id))
        return;
    /* A program without sleds may still hold the locks. */
    if (has_libcalls && all_modules)
        book_of(all_modules);
    FOR_EACH_MODULE(module) {
        if (module->given_version != version)
            give_to_module(module);
        module->given_version = version;
    }
    if (imports_are_hooked && trusted_in != version) {
        trusted_in = version;
        trust_memory();
    }
}

/* A kept name is safe only while every function that changes descriptors is on. */
void recipes_follow_toggles(void)
{
    bool sees_changes = has_libcalls && recipes_by_id && process.sink;
    FOR_EACH_MODULE(module)
        for (uint32_t i = 0; sees_changes && module->file && i < module->map.function_count; i++)
            if (recipes_is_libcall(module, i) &&
                role_changes_descriptors(recipe_for(module, i)->role))
                sees_changes = PEEK(process.ids[module->library->first_id + i]) & ID_RECORDED;
    descriptors_keep_for(sees_changes ? fdr_clock_ticks(&process.sink->clock, KEPT_PATH_NS) : 0);
}

void recipes_describe(struct sink *sink)
{
    for (uint32_t id = 1; recipes_by_id && id < ids_end(); id++)
        if (has_values(id))
            add_layout(sink, recipes_by_id[id]);
}

void recipes_forget(const struct module *module)
{
    book_close(module->book);
    for (uint32_t i = 0; module->library && i < module->map.function_count; i++)
        give(module->library->first_id + i, NULL);
}
