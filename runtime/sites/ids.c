#include "runtime/sites/ids.h"

#include "fdr/base/sparse.h"
#include "runtime/event/handlers.h"

#include <sys/mman.h>

struct id_tables *id_tables;
static _Atomic uint32_t next_id = 1;

bool ids_start(void)
{
    if (id_tables)
        return true;
    void *memory = sparse_map(sizeof *id_tables, SPARSE_ZEROS);
    if (memory == MAP_FAILED)
        return false;
    id_tables = memory;
    process.ids = id_tables->flags;
    process.repeats = id_tables->repeats;
    handlers.packed_ids = id_tables->packed;
    return true;
}

uint32_t ids_allocate(uint32_t count)
{
    uint32_t first = next_id;
    do
        if (count > ID_LIMIT - first)
            return 0;
    while (!atomic_compare_exchange_weak(&next_id, &first, first + count));
    return first;
}

uint32_t ids_end(void)
{
    return next_id;
}
