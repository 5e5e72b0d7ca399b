/* Zeroed memory that grows, and is not the heap's. Async-signal-safe. */
#ifndef FDR_BASE_SCRATCH_H
#define FDR_BASE_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>

struct scratch {
    void *bytes;
    size_t capacity;
};

bool scratch_reserve(struct scratch *scratch, size_t size);
void scratch_free(struct scratch *scratch);

#endif
