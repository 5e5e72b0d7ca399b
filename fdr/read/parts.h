/* How the reader's files call each other. */
#ifndef FDR_READ_PARTS_H
#define FDR_READ_PARTS_H

#include "fdr/read/log.h"
#include "fdr/read/window.h"

/* Makes room for one more item. On failure sets the log's `failure` and returns NULL. */
void *fdr_grow(struct fdr_log *log, void *items, size_t count, size_t item_size);

/* Fills in the runs and the blocks of the FDR file at log->fd. */
void fdr_index(struct fdr_log *log);

/* Whether a block's head starts here. */
bool fdr_is_block(struct fdr_view view);

/* Reads the block at `offset`, and returns where it ends; or 0 if its length is wrong. */
uint64_t fdr_read_block(struct fdr_log *log, struct fdr_window *window, uint64_t offset);

/* Replaces the basic-mode file at log->fd by an FDR file. */
void fdr_rewrite_basic(struct fdr_log *log);

#endif
