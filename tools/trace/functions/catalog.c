#include "tools/trace/functions/catalog.h"

#include "fdr/base/search.h"
#include "tools/base/array.h"

#include <stdlib.h>

static uint64_t key_of(uint32_t image, uint32_t id)
{
    return (uint64_t)image << 32 | id;
}

static int by_image_and_id(const void *left, const void *right)
{
    const struct fdr_load_block *a = left, *b = right;
    return ORDER(key_of(a->image, a->first_id), key_of(b->image, b->first_id));
}

static const struct fdr_block *find(const struct catalog *catalog, const struct table *table,
                                    uint64_t key)
{
    uint32_t number = table_get(table, key);
    return number ? &catalog->file->blocks[number - 1] : NULL;
}

static const char *name_after(const struct fdr_block *block, size_t head_size)
{
    return block ? (const char *)block->payload + head_size : "";
}

/* Images are numbered as they appear, which rules out circles. */
uint32_t catalog_parent(const struct catalog *catalog, uint32_t image)
{
    const struct fdr_block *block = find(catalog, &catalog->processes, image);
    uint32_t parent = block ? ((const struct fdr_process_block *)block->payload)->forked_from : 0;
    return parent < image ? parent : 0;
}

static int by_number(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Parents come first, so that a long chain of forks is followed only once. */
static void inherit(struct catalog *catalog, uint32_t *images, size_t count,
                    const struct table *has_own_ids)
{
    if (count)
        qsort(images, count, sizeof *images, by_number);
    for (size_t i = 0; i < count; i++) {
        uint32_t image = images[i], parent = catalog_parent(catalog, image);
        uint32_t named = table_get(&catalog->processes, image);
        if (parent &&
            !*name_after(&catalog->file->blocks[named - 1], sizeof(struct fdr_process_block)))
            named = table_get(&catalog->process_names, parent);
        if (named)
            table_set(&catalog->process_names, image, named);
        if (parent && !table_get(has_own_ids, image))
            table_set(&catalog->ids_from, image, catalog_naming_image(catalog, parent));
    }
}

void catalog_read(struct catalog *catalog, const struct fdr_log *file)
{
    *catalog = (struct catalog){.file = file};
    struct table has_own_ids = {0};
    uint32_t *images = NULL;
    size_t image_count = 0;
    for (uint32_t i = 0; i < file->block_count; i++) {
        const void *payload = file->blocks[i].payload;
        const struct fdr_process_block *process = payload;
        const struct fdr_scope_block *scope = payload;
        const struct fdr_load_block *load = payload;
        switch (file->blocks[i].type) {
        case FDR_BLOCK_PROCESS:
            table_set(&catalog->processes, process->image, i + 1);
            ARRAY_ADD(images, image_count) = process->image;
            break;
        case FDR_BLOCK_NO_WAITS:
            table_set(&catalog->without_waits, *(const uint32_t *)payload, 1);
            break;
        case FDR_BLOCK_THREAD:
            table_set(&catalog->threads, ((const struct fdr_thread_block *)payload)->serial, i + 1);
            break;
        case FDR_BLOCK_NAMES:
            table_set(&catalog->names, ((const struct fdr_names_block *)payload)->key, i + 1);
            break;
        case FDR_BLOCK_SCOPE:
            table_set(&catalog->scopes, key_of(scope->image, scope->id), i + 1);
            table_set(&has_own_ids, scope->image, 1);
            break;
        case FDR_BLOCK_LOAD:
            ARRAY_ADD(catalog->loads, catalog->load_count) = *load;
            table_set(&has_own_ids, load->image, 1);
            break;
        default:
            break;
        }
    }
    if (catalog->loads)
        qsort(catalog->loads, catalog->load_count, sizeof *catalog->loads, by_image_and_id);
    inherit(catalog, images, image_count, &has_own_ids);
    table_free(&has_own_ids);
    free(images);
}

void catalog_free(struct catalog *catalog)
{
    table_free(&catalog->processes);
    table_free(&catalog->threads);
    table_free(&catalog->scopes);
    table_free(&catalog->names);
    table_free(&catalog->process_names);
    table_free(&catalog->without_waits);
    table_free(&catalog->ids_from);
    free(catalog->loads);
}

const char *catalog_process_name(const struct catalog *catalog, uint32_t image)
{
    return name_after(find(catalog, &catalog->process_names, image),
                      sizeof(struct fdr_process_block));
}

const char *catalog_thread_name(const struct catalog *catalog, uint32_t serial)
{
    return name_after(find(catalog, &catalog->threads, serial), sizeof(struct fdr_thread_block));
}

static struct meaning meaning_in(const struct catalog *catalog, uint32_t image, uint32_t id)
{
    const struct fdr_block *scope = find(catalog, &catalog->scopes, key_of(image, id));
    if (scope)
        return (struct meaning){.scope = name_after(scope, sizeof(struct fdr_scope_block))};
    const struct fdr_load_block *loads = catalog->loads;
    size_t low = COUNT_BEFORE(i, catalog->load_count,
                              key_of(loads[i].image, loads[i].first_id) <= key_of(image, id));
    if (!low || loads[low - 1].image != image)
        return (struct meaning){0};
    const struct fdr_load_block *load = &loads[low - 1];
    const struct fdr_block *names = find(catalog, &catalog->names, load->key);
    uint32_t index = id - load->first_id;
    if (!names || index >= ((const struct fdr_names_block *)names->payload)->function_count)
        return (struct meaning){0};
    return (struct meaning){.names = names, .index = index};
}

uint32_t catalog_naming_image(const struct catalog *catalog, uint32_t image)
{
    uint32_t ancestor = table_get(&catalog->ids_from, image);
    return ancestor ? ancestor : image;
}

struct meaning catalog_meaning(const struct catalog *catalog, uint32_t image, uint32_t id)
{
    struct meaning meaning;
    do
        meaning = meaning_in(catalog, image, id);
    while (!meaning.scope && !meaning.names && (image = catalog_parent(catalog, image)));
    return meaning;
}
