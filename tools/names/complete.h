/* Finds the names that a traced process could not, because its file is stripped. */
#ifndef TOOLS_NAMES_COMPLETE_H
#define TOOLS_NAMES_COMPLETE_H

#include <stddef.h>
#include <sys/types.h>

/* Takes the payload of a names block, which may be malformed or change meanwhile. Looks wherever
 * the reading commands do, and unless `pid` is 0, also under that process's root and at the files
 * that it has mapped. Returns a payload with the same key and more names, to be freed; or NULL.
 *
 * Context: any thread. It never ends the process. With DEBUGINFOD_URLS set it may wait for the
 * network, for as long as DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME allow. */
void *names_block_completed(const void *payload, size_t size, pid_t pid, size_t *completed_size);

#endif
