/* Memory that is not the program's heap. Async-signal-safe. */
#ifndef RUNTIME_OS_MEMORY_H
#define RUNTIME_OS_MEMORY_H

#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is none. */
static inline void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* The program's core dump stays as it would be untraced. */
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

#endif
