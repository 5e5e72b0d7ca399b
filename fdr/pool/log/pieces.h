/* From a pool to a log: the steps that saving a ring and draining share. Async-signal-safe. */
#ifndef FDR_POOL_LOG_PIECES_H
#define FDR_POOL_LOG_PIECES_H

#include "fdr/format/write.h"
#include "fdr/pool/read.h"

/* What went into a log. */
struct log_totals {
    struct fdr_summary_block summary;
    uint64_t calls;
    uint64_t threads;
    uint64_t bytes;
};

/* Writes the pool's blocks that are newer than offset `*written`, oldest first, and moves that on.
 */
void write_new_blocks(struct fdr_writer *writer, const struct pool *pool, uint64_t *written);

void write_thread_name(struct fdr_writer *writer, const struct fdr_thread *thread);

/* The time of its first record. */
uint64_t piece_first_ticks(const struct pool_piece *piece);

/* Goes before a thread's first piece. `origin` is the time of the log's earliest record, and
 * `carried` lists the calls that were open before this one, outermost first. */
void write_thread_start(struct fdr_writer *writer, const struct pool_piece *first, uint64_t origin,
                        const uint32_t *carried, uint32_t carried_count);

void write_piece(struct fdr_writer *writer, const struct pool_piece *piece);

/* Adds the pool's counts of losses to the summary, and ends the log. Returns 0 or -errno. */
int write_pool_end(struct fdr_writer *writer, const struct pool *pool, struct log_totals *totals);

struct save_request {
    uint64_t since, until; /* Ticks; 0 for no bound. */
    uint64_t end_ticks;    /* How long open calls are known to have lasted; or 0. */
    enum snapshot_way way;
    uint32_t demand; /* See pool_snapshot(). */
    bool spare_disk; /* Rather cut the log short than fill the disk. */
    bool recovered;
    const struct fdr_trigger_block *trigger;
};

/* Writes what the pool holds as a whole log, with one buffer for each thread, while threads go on
 * recording. Returns 0 or -errno. */
int pool_save(const struct pool *pool, int fd, const struct save_request *request,
              struct log_totals *totals);

#endif
