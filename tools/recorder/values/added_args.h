/* The values that `luge on` has added to `args`. They make processes read their memory, so they do
 * not go through the pool, which any of them can write. They stand in a file in the recorder's
 * memory, which only root and the recorder's user can open. */
#ifndef TOOLS_RECORDER_VALUES_ADDED_ARGS_H
#define TOOLS_RECORDER_VALUES_ADDED_ARGS_H

#include "fdr/protocol/options.h"
#include "tools/base/flags.h"

#include <sys/types.h>

/* Its name, with the pool's inode. */
#define ADDED_ARGS_NAME "luge-args-%ju."

/* These two are for the recorder. Without the file, nothing can be added. */
void added_args_create(ino_t pool_inode);
/* Appends those in the first `size` bytes. False if there are not so many. */
bool added_args_list(uint64_t size, struct words *args);

/* For `luge on`. Returns the size of all so far; or 0 if they would be more than `most`, or the
 * file is another. */
uint32_t added_args_append(int fd, const option_args *args, size_t most);

#endif
