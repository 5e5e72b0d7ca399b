#include "tools/trace/functions/catalog.h"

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

void catalog_read(struct catalog *catalog, const struct fdr_log *file)
{
    *catalog = (struct catalog){.file = file};
    for (uint32_t i = 0; i < file->block_count; i++) {
        const void *payload = file->blocks[i].payload;
        const struct fdr_scope_block *scope = payload;
        const struct fdr_load_block *load = payload;
        switch (file->blocks[i].type) {
        case FDR_BLOCK_PROCESS:
            table_set(&catalog->processes, ((const struct fdr_process_block *)payload)->image,
                      i + 1);
            break;
        case FDR_BLOCK_THREAD:
            table_set(&catalog->threads, ((const struct fdr_thread_block *)payload)->serial, i + 1);
            break;
        case FDR_BLOCK_NAMES:
            table_set(&catalog->names, ((const struct fdr_names_block *)payload)->key, i + 1);
            break;
        case FDR_BLOCK_SCOPE:
            table_set(&catalog->scopes, key_of(scope->image, scope->id), i + 1);
            table_set(&catalog->namers, scope->image, 1);
            break;
        case FDR_BLOCK_LOAD:
            ARRAY_ADD(catalog->loads, catalog->load_count) = *load;
            table_set(&catalog->namers, load->image, 1);
            break;
        default:
            break;
        }
    }
    if (catalog->loads)
        qsort(catalog->loads, catalog->load_count, sizeof *catalog->loads, by_image_and_id);
}

void catalog_free(struct catalog *catalog)
{
    table_free(&catalog->processes);
    table_free(&catalog->threads);
    table_free(&catalog->scopes);
    table_free(&catalog->names);
    table_free(&catalog->namers);
    free(catalog->loads);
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

const char *catalog_process_name(const struct catalog *catalog, uint32_t image)
{
    return name_after(find(catalog, &catalog->processes, image), sizeof(struct fdr_process_block));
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
    size_t low = 0;
    for (size_t high = catalog->load_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (key_of(catalog->loads[middle].image, catalog->loads[middle].first_id) <=
            key_of(image, id))
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || catalog->loads[low - 1].image != image)
        return (struct meaning){0};
    const struct fdr_load_block *load = &catalog->loads[low - 1];
    const struct fdr_block *names = find(catalog, &catalog->names, load->key);
    uint32_t index = id - load->first_id;
    if (!names || index >= ((const struct fdr_names_block *)names->payload)->function_count)
        return (struct meaning){0};
    return (struct meaning){.names = names, .index = index};
}

/* 0 if there is none. Images are numbered as they appear, which rules out circles. */
static uint32_t parent_of(const struct catalog *catalog, uint32_t image)
{
    const struct fdr_block *block = find(catalog, &catalog->processes, image);
    uint32_t parent = block ? ((const struct fdr_process_block *)block->payload)->forked_from : 0;
    return parent < image ? parent : 0;
}

uint32_t catalog_naming_image(const struct catalog *catalog, uint32_t image)
{
    while (!table_get(&catalog->namers, image) && parent_of(catalog, image))
        image = parent_of(catalog, image);
    return image;
}

struct meaning catalog_meaning(const struct catalog *catalog, uint32_t image, uint32_t id)
{
    struct meaning meaning;
    do
        meaning = meaning_in(catalog, image, id);
    while (!meaning.scope && !meaning.names && (image = parent_of(catalog, image)));
    return meaning;
}
