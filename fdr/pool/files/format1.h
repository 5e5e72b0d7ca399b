/* Reads the rings that Luge 0.1 left. Their segments and blocks are as today's. */
#ifndef FDR_POOL_FILES_FORMAT1_H
#define FDR_POOL_FILES_FORMAT1_H

#include "fdr/pool/pool.h"

/* As pool_open(), to read. The pool gets a private header in today's format. */
int pool_open_format1(struct pool *pool, int fd);

#endif
