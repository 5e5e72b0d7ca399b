/* In XRay's modes a log has the ids that XRay's handlers get, with a library's number in the high
 * bits. Sleds have no room for those, so the pool holds our own, and they change as the log is
 * written. Async-signal-safe. */
#ifndef FDR_POOL_LOG_XRAY_IDS_H
#define FDR_POOL_LOG_XRAY_IDS_H

#include "fdr/base/scratch.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/walk.h"

/* A record has 28 bits for the id, which leaves 4 for the number. The executable's is 0. */
enum { XRAY_ID_LIMIT = 1 << 28, XRAY_LOGGED_LIBRARIES = 15 };

/* In a pool, the load block of a library whose ids are to change. */
struct FDR_PACKED xray_load_block {
    struct fdr_load_block load;
    uint32_t function_count;
    uint32_t first_xray_id;
};

struct xray_ids {
    bool are_in_use; /* In this pool. */
    uint32_t naming, count;
    struct xray_load_block libraries[XRAY_LOGGED_LIBRARIES];
    struct scratch records;
};

/* If it is such a block, writes it as the log needs it and returns true. */
bool xray_ids_write_load(struct xray_ids *ids, struct fdr_writer *writer,
                         const struct block_view *block);

/* The next two are about the processes that have this naming. */
void xray_ids_choose(struct xray_ids *ids, const struct pool *pool, uint32_t naming);

/* An id that has been changed already stays, and so does OPEN_ID_JUMPED. */
uint32_t xray_id(const struct xray_ids *ids, uint32_t id);

/* Points the piece at a copy with changed ids, if any may change. The copy lasts until the next
 * call. False without memory. */
bool xray_ids_change(struct xray_ids *ids, struct pool_piece *piece);

#endif
