/* How threads take and give back a pool's chunks. Lock-free, so a process may die at any point.
 * Context: any thread, with its signals blocked. */
#ifndef FDR_POOL_CHUNKS_H
#define FDR_POOL_CHUNKS_H

#include "fdr/pool/pool.h"

/* An interrupted event may still write this many bytes at the end of its segment. */
enum { POOL_HOLE_SIZE = 256 };

struct pool_claimant {
    uint32_t serial;
    uint32_t number; /* How many chunks it has had. */
    int32_t pid;
    uint32_t least_room;
};

/* Where a thread's next segment goes. */
struct pool_place {
    struct pool_chunk *chunk;
    struct pool_segment *previous; /* The chunk's last segment, if it has one. */
    struct pool_segment *segment;
    uint32_t room;
    struct pool_owner *owner; /* If the chunk is new to its thread. */
};

/* Takes a chunk. In a drained pool it waits for one, as long as the recorder makes progress. */
bool pool_claim(struct pool *pool, const struct pool_claimant *claimant, struct pool_place *place);

/* The place in the same chunk behind a finished segment, with a hole between. */
struct pool_place pool_place_after(const struct pool *pool, struct pool_chunk *chunk,
                                   struct pool_segment *finished);

/* Shows the segment, now filled in, to readers. */
void pool_publish(const struct pool_place *place);

/* Gives up a live chunk. `left` says that its thread has ended. */
void pool_seal(struct pool *pool, struct pool_chunk *chunk, bool left);

/* Seals the chunks of processes that no longer exist; that is the recorder's job. Or, with
 * `replaced`, those that a process had before its exec. */
void pool_seal_orphans(struct pool *pool, pid_t replaced);

void pool_wake_recorder(struct pool *pool);

/* Whether the recorder of a shared pool has died or finished. */
bool pool_is_abandoned(const struct pool *pool);

#endif
