#include "fdr/base/scratch.h"

#include <sys/mman.h>
#include <sys/param.h>

enum { SCRATCH_MIN = 64 << 10 };

bool scratch_reserve(struct scratch *scratch, size_t size)
{
    if (size <= scratch->capacity)
        return true;
    size_t capacity = roundup(MAX(size, 2 * scratch->capacity), SCRATCH_MIN);
    void *bytes = scratch->bytes
                      ? mremap(scratch->bytes, scratch->capacity, capacity, MREMAP_MAYMOVE)
                      : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *scratch = (struct scratch){bytes, capacity};
    return true;
}

void scratch_free(struct scratch *scratch)
{
    if (scratch->bytes)
        munmap(scratch->bytes, scratch->capacity);
    *scratch = (struct scratch){0};
}
