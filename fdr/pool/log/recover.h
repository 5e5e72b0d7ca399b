/* Makes a log of the ring that a crashed or running process keeps in its output file. */
#ifndef FDR_POOL_LOG_RECOVER_H
#define FDR_POOL_LOG_RECOVER_H

#include "fdr/read/log.h"

/* Whether a file that starts with these bytes is a ring. */
bool fdr_is_ring(const void *start, size_t size);

/* `log_fd` is an empty file that can seek. Returns 0 or -errno; -EBADMSG for a damaged header. */
int fdr_recover(int ring_fd, int log_fd);

/* As fdr_open(), for a ring. */
const char *fdr_open_ring(struct fdr_log *log, int fd);

#endif
