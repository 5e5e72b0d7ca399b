/* From a pool to a log: the steps that saving a ring and draining share. Async-signal-safe. */
#ifndef FDR_POOL_LOG_PIECES_H
#define FDR_POOL_LOG_PIECES_H

#include "fdr/base/scratch.h"
#include "fdr/pool/log/xray_ids.h"
#include "fdr/pool/walk.h"

struct pool_writer {
    uint64_t newest_block;    /* Of the pool's that are in the log. */
    uint32_t anchor_count;    /* Likewise. */
    struct scratch processes; /* By image: what the log says of it so far. */
    struct xray_ids xray_ids;
    struct fdr_writer writer;
};

void pool_writer_start(struct pool_writer *out, int fd, struct fdr_clock clock);
void pool_writer_free(struct pool_writer *out);

/* Writes the pool's blocks and anchors that the log lacks, oldest first. */
void write_new_blocks(struct pool_writer *out, const struct pool *pool);

/* Says what the ids of the segment's process mean, unless the log does already. */
void write_process(struct pool_writer *out, const struct pool_segment *segment);

void write_thread_name(struct fdr_writer *writer, const struct fdr_thread *thread);

/* The time of its first record. */
uint64_t piece_first_ticks(const struct pool_piece *piece);

/* Goes before a thread's first piece. `origin` is the time of the log's earliest record, and
 * `carried` lists the calls that were open before this one, outermost first. */
void write_thread_start(struct fdr_writer *writer, const struct pool_piece *first, uint64_t origin,
                        const uint32_t *carried, uint32_t carried_count);

/* Marks the innermost open call as having made its tail call, if its id says so. */
void write_jump_if_any(struct fdr_writer *writer, uint64_t ticks, uint32_t open_id);

/* Entries of calls that began at an unknown time before this one. */
void write_carried(struct fdr_writer *writer, uint64_t ticks, const uint32_t *ids, uint32_t count);

/* An entry or an exit that says its own time. */
struct FDR_PACKED timed_record {
    struct fdr_tsc_wrap time;
    struct fdr_function function;
};

void count_track(struct log_totals *totals, const struct fdr_thread *thread);

void write_piece(struct fdr_writer *writer, const struct pool_piece *piece);

/* Adds the pool's counts of losses to the summary, and ends the log. Returns 0 or -errno. */
int write_pool_end(struct pool_writer *out, const struct pool *pool, bool died,
                   struct log_totals *totals);

#endif
