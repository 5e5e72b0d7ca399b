/* Makes a log of a ring's file, whose program has died or is still running. */
#ifndef FDR_POOL_FILES_RECOVER_H
#define FDR_POOL_FILES_RECOVER_H

#include "fdr/pool/log/save.h"
#include "fdr/read/log.h"

/* Whether a file that starts with these bytes is a ring. */
bool fdr_is_ring(const void *start, size_t size);

/* Saves the pool of running processes from outside them, as a member for that time. */
int pool_save_as_visitor(struct pool *pool, int fd, struct save_request request,
                         struct log_totals *totals);

/* `log_fd` is an empty file that can seek. Returns 0 or -errno; -EBADMSG for a damaged header. */
int fdr_recover(int ring_fd, int log_fd);

/* As fdr_open(), for a ring. */
const char *fdr_open_ring(struct fdr_log *log, int fd);

#endif
