#include "runtime/sites/ids.h"

#include "fdr/base/sparse.h"
#include "runtime/entry/xray/handlers.h"

#include <sys/mman.h>

struct id_tables *id_tables;
static uint32_t next_id = 1;

bool ids_start(void)
{
    if (id_tables)
        return true;
    void *memory = sparse_map(sizeof *id_tables, SPARSE_ZEROS);
    if (memory == MAP_FAILED)
        return false;
    id_tables = memory;
    process.ids = id_tables->flags;
    handlers.packed_ids = id_tables->packed;
    return true;
}

uint32_t ids_allocate(uint32_t count)
{
    if (count > ID_LIMIT - next_id)
        return 0;
    next_id += count;
    return next_id - count;
}

uint32_t ids_end(void)
{
    return next_id;
}
