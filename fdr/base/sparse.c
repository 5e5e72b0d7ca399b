#include "fdr/base/sparse.h"

#include <sys/mman.h>
#include <unistd.h>

/* After mlockall(MCL_FUTURE), mmap() fills all that it maps and counts it against the limit on
 * locked memory. A page that has been unlocked grows without either. */
void *sparse_map(size_t size, int fd)
{
    size_t page = (size_t)getpagesize();
    int flags = fd == SPARSE_ZEROS ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *seed = mmap(NULL, page, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (seed == MAP_FAILED)
        return seed;
    /* This fails on a locked page. Other programs may have a seccomp filter against munlock(). */
    if (madvise(seed, page, MADV_DONTNEED))
        munlock(seed, page);
    madvise(seed, page, MADV_DONTDUMP);
    void *memory = mremap(seed, page, size, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        munmap(seed, page);
    return memory;
}
