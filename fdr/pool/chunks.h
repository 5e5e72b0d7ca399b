/* How tracks take and give back a pool's chunks. Lock-free, so a process may die at any point.
 * Context: any thread of a member, with its signals blocked. */
#ifndef FDR_POOL_CHUNKS_H
#define FDR_POOL_CHUNKS_H

#include "fdr/pool/eviction.h"

/* An interrupted event may still write this many bytes at the end of its segment. */
enum { POOL_HOLE_SIZE = 256 };

/* Where a track's next segment goes. */
struct pool_place {
    struct pool_chunk *chunk;
    struct pool_segment *previous; /* The chunk's last segment, if it has one. */
    struct pool_segment *segment;
    uint32_t room;
    struct pool_share *share; /* If the chunk is new to its track. */
};

/* Takes a chunk. In a drained pool it waits for one, as long as the recorder makes progress. */
bool pool_claim(struct pool *pool, const struct pool_claim *claim, struct pool_place *place);

/* The place in the same chunk behind a finished segment, with a hole between if it is pinned. */
struct pool_place pool_place_after(const struct pool *pool, struct pool_chunk *chunk,
                                   struct pool_segment *finished);

/* Shows the segment, now filled in, to readers. */
void pool_publish(const struct pool_place *place);

enum seal_reason { SEAL_FULL, SEAL_IDLE, SEAL_ENDED };

/* Gives up a chunk that this process holds. */
void pool_seal(struct pool *pool, struct pool_chunk *chunk, enum seal_reason reason);

/* Removes the dead members that the caller can see from its pid namespace, and frees all that is
 * held by processes that are no members. Returns whether there was any such chunk. */
bool pool_search_for_dead(struct pool *pool, uint32_t pid_space);

/* Ends the recording: no chunk is handed out any more, and each track's next event finds that. */
void pool_close(struct pool *pool);

/* Moves a chunk on from the status that it was seen to have; false if that has changed. */
bool chunk_change(struct pool_chunk *chunk, union chunk_status from, enum chunk_state to,
                  uint32_t holder);

#endif
