#include "tools/trace/calls/edge_store.h"

#include "fdr/read/log.h"
#include "tools/base/array.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { FIRST_CHUNK_SIZE = 64 << 10, IN_MEMORY_MAX = 12 << 20, MAPPED_IN_MAX = 4 << 20 };

/* NULL if there is no room. The space is reserved, or a full disk would raise SIGBUS. */
static char *map_new_file(size_t size)
{
    int fd = fdr_temporary_file();
    if (fd < 0)
        return NULL;
    void *start = posix_fallocate(fd, 0, (off_t)size)
                      ? MAP_FAILED
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return start == MAP_FAILED ? NULL : start;
}

void *edge_store_take(struct edge_store *store, size_t size)
{
    if (!store->chunk_count || size > store->chunks[store->chunk_count - 1].size - store->used) {
        struct store_chunk chunk = {.size = MAX(MAX(size, FIRST_CHUNK_SIZE), store->total / 2)};
        store->total += chunk.size;
        chunk.is_file = store->total > IN_MEMORY_MAX && (chunk.start = map_new_file(chunk.size));
        if (!chunk.is_file)
            chunk.start = array_resize(NULL, chunk.size, 1);
        ARRAY_ADD(store->chunks, store->chunk_count) = chunk;
        store->used = 0;
    }
    store->used += size;
    return store->chunks[store->chunk_count - 1].start + store->used - size;
}

void edge_store_touched(struct edge_store *store, size_t size)
{
    if ((store->touched += size) < MAPPED_IN_MAX)
        return;
    store->touched = 0;
    for (size_t i = 0; i < store->chunk_count; i++)
        if (store->chunks[i].is_file)
            madvise(store->chunks[i].start, store->chunks[i].size, MADV_DONTNEED);
}

void edge_store_free(struct edge_store *store)
{
    for (size_t i = 0; i < store->chunk_count; i++) {
        if (store->chunks[i].is_file)
            munmap(store->chunks[i].start, store->chunks[i].size);
        else
            free(store->chunks[i].start);
    }
    free(store->chunks);
}
