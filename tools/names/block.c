#include "tools/names/block.h"

#include "fdr/format/blocks.h"

#include <stdlib.h>
#include <sys/param.h>

bool names_block_read(struct bytes payload, struct sled_map *map, struct bytes *path)
{
    struct fdr_names_block head;
    *map = (struct sled_map){0};
    if (payload.size < sizeof head)
        return false;
    memcpy(&head, payload.start, sizeof head);
    size_t path_at = sizeof head + head.build_id_size, addresses_at = path_at + head.path_size;
    size_t names_at = addresses_at + head.function_count * sizeof(uint64_t);
    if (names_at > payload.size || payload.size - names_at > UINT32_MAX)
        return false;
    struct sled_function *functions = calloc(head.function_count + 1UL, sizeof *functions);
    size_t at = names_at;
    for (uint32_t i = 0; functions && i < head.function_count && at <= payload.size; i++) {
        memcpy(&functions[i].address, payload.start + addresses_at + i * sizeof(uint64_t),
               sizeof(uint64_t));
        functions[i].name = (uint32_t)(at - names_at);
        at += strnlen(payload.start + at, payload.size - at) + 1;
    }
    if (!functions || at != payload.size) {
        free(functions);
        return false;
    }
    *path = (struct bytes){payload.start + path_at, head.path_size};
    *map = (struct sled_map){.functions = functions,
                             .function_count = head.function_count,
                             .names = (char *)payload.start + names_at,
                             .names_size = at - names_at,
                             .build_id_size = MIN(head.build_id_size, SLED_BUILD_ID_MAX),
                             .debug_stamp = head.build_id_size ? 0 : (uint32_t)(head.key >> 32)};
    memcpy(map->build_id, payload.start + sizeof head, map->build_id_size);
    return true;
}
