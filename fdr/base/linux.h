/* Numbers from kernels that are newer than the oldest headers that Luge builds with. An older
 * kernel refuses them, which every user must allow for. */
#ifndef FDR_BASE_LINUX_H
#define FDR_BASE_LINUX_H

#include <sys/mman.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#endif
