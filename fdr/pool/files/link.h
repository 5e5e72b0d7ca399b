/* While a recording runs, its ring is a hidden file beside the output, so that nothing done to the
 * output reaches the program's memory. The output is a short text, the link, that leads there. */
#ifndef FDR_POOL_FILES_LINK_H
#define FDR_POOL_FILES_LINK_H

#include "fdr/pool/pool.h"

#define LINK_MAGIC "LUGELINK"

/* Writes the link to the empty file at `output`, an absolute path. Returns 0 or -errno. */
int link_write(struct pool *pool, int fd, const char *output);

/* Notes that this file, as it is now, stands for the ring. */
void link_note_output(struct pool *pool, int fd);

/* Whether the path holds a link, an empty file or nothing. */
bool link_stands_at(const char *path);

/* Opens the ring that the file at `path`, open as `fd`, stands for: to write, if that is allowed.
 * -ENOENT if it stands for none, -ESTALE if it is a link whose ring has gone, or another -errno. */
int link_follow(const char *path, int fd);

/* A recorder keeps this lock on a ring's file, through a descriptor that it shares with nobody. */
bool link_lock_for_recorder(int ring_fd);
bool link_has_recorder(int ring_fd);

/* Whether any process is present in the ring; see store.h. */
bool link_has_users(int ring_fd);

static inline bool link_is_being_saved(int ring_fd)
{
    return link_has_recorder(ring_fd) && !link_has_users(ring_fd);
}

#endif
