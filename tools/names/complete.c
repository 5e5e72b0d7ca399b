#include "tools/names/complete.h"

#include "tools/names/block.h"
#include "tools/names/missing.h"

#include <stdlib.h>

static void *copy_of(const void *bytes, size_t size)
{
    void *copy = size ? malloc(size) : NULL;
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static void *completed(struct bytes payload, pid_t pid, size_t *completed_size)
{
    struct sled_map map;
    struct bytes path_bytes;
    if (!names_block_read(payload, &map, &path_bytes))
        return NULL;
    size_t before_names = payload.size - map.names_size;
    uint32_t missing = names_count_missing(&map);
    char *path = strndup(path_bytes.start, path_bytes.size), *result = NULL;
    if ((map.names = copy_of(map.names, map.names_size)) && path) {
        names_find_missing(&map, path, pid, (struct words){0});
        if (names_count_missing(&map) < missing &&
            (result = malloc(before_names + map.names_size))) {
            memcpy(mempcpy(result, payload.start, before_names), map.names, map.names_size);
            *completed_size = before_names + map.names_size;
        }
    }
    free(path);
    sled_map_free(&map);
    return result;
}

void *names_block_completed(const void *payload, size_t size, pid_t pid, size_t *completed_size)
{
    /* What has been checked in a copy stays true. */
    char *copy = copy_of(payload, size);
    void *result = copy ? completed((struct bytes){copy, size}, pid, completed_size) : NULL;
    free(copy);
    return result;
}
