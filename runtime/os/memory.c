#include "runtime/os/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SLAB_SIZE = 128 << 10, LINE = 128 };

struct slab {
    _Atomic size_t used;
};

void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* The program's core dump stays as it would be untraced. */
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

void *take_zeros(size_t size)
{
    static struct slab *_Atomic current;
    if ((size = roundup(size, LINE)) > SLAB_SIZE / 8)
        return map_zeros(size);
    for (struct slab *slab = current;;) {
        size_t start = slab ? atomic_fetch_add(&slab->used, size) : SLAB_SIZE;
        if (start + size <= SLAB_SIZE)
            return (char *)slab + start;
        struct slab *fresh = map_zeros(SLAB_SIZE);
        if (!fresh)
            return NULL;
        fresh->used = LINE;
        if (atomic_compare_exchange_strong(&current, &slab, fresh))
            slab = fresh;
        else
            munmap(fresh, SLAB_SIZE);
    }
}

/* This call moves no waiter, and so only compares. */
enum word_comparison compare_safely(const volatile uint32_t *word, uint32_t value)
{
    uint32_t unused = 0;
    if (!syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, NULL, &unused, value))
        return WORD_EQUAL;
    return errno == EAGAIN ? WORD_DIFFERS : WORD_UNREADABLE;
}
