/* Memory for edges. A recursion that swings by thousands of calls makes most records edges, so past
 * a limit they live in a temporary file, of which only a little stays mapped in. All zero is empty.
 * One thread at a time may call these; any may use the memory. */
#ifndef TOOLS_TRACE_CALLS_EDGE_STORE_H
#define TOOLS_TRACE_CALLS_EDGE_STORE_H

#include <stdbool.h>
#include <stddef.h>

struct edge_store {
    struct store_chunk {
        char *start;
        size_t size;
        bool is_file;
    } *chunks;
    size_t chunk_count, used; /* Of the last chunk. */
    size_t total, touched;
};

void *edge_store_take(struct edge_store *store, size_t size);

/* Says that about this much has been read or written, and may now leave memory. */
void edge_store_touched(struct edge_store *store, size_t size);

void edge_store_free(struct edge_store *store);

#endif
