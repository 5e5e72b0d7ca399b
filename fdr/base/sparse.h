/* Large reservations, of which only the pages in use take memory. Async-signal-safe. */
#ifndef FDR_BASE_SPARSE_H
#define FDR_BASE_SPARSE_H

#include <stddef.h>

enum { SPARSE_ZEROS = -1 };

/* Maps the file shared, or with SPARSE_ZEROS private memory; MAP_FAILED and errno if it cannot.
 * The mapping stays out of core dumps, and an earlier mlockall() does not fill it. */
void *sparse_map(size_t size, int fd);

#endif
