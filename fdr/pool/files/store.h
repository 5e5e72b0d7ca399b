/* The files of one recording, from its start to its log. The recorder has them; a program has them
 * itself only where there is no recorder. Errors are -errno.
 *
 * Each user of a pool keeps a shared flock() on it, through a descriptor or a mapping of one. That
 * "presence" follows forks, and ends at the very moment of any exit, kill or exec. */
#ifndef FDR_POOL_FILES_STORE_H
#define FDR_POOL_FILES_STORE_H

#include "fdr/pool/log/save.h"

#include <limits.h>
#include <sys/types.h>

struct store_request {
    const char *output; /* NULL: the log is never written. */
    struct pool_shape shape;
    bool takes_other_name;  /* If the output is in use: STEM.2.xray and so on. */
    bool may_use_memory;    /* If the disk cannot hold the ring. */
    bool output_may_be_bad; /* Also if no file can be made there now. */
    bool grows_on_need;     /* Rather than reserve the ring's space now. */
};

struct store {
    char path[PATH_MAX]; /* Absolute; or empty. */
    bool has_ring_file;
    int ring_error; /* Why the ring is in memory, though it was to be in a file; or 0. */
    dev_t device;
    ino_t inode;
    /* The caller may close these and set them to -1. */
    int pool_fd, presence_fd, output_fd;
};

/* Makes the pool, and takes the output's name. After a failure, `path` is still set. */
int store_open(struct store *store, struct pool *pool, const struct store_request *request);
/* For a process that has got the pool from its recorder, and has set `path`. */
int store_adopt(struct store *store, int pool_fd);
void store_close(struct store *store);

/* Opens the pool anew, with its own locks. */
int store_reopen(const struct store *store);
int store_new_presence(const struct store *store);

/* Whether any presence is left. */
bool store_has_users(const struct store *store);

/* Does the work of a pool's `grow`. */
bool store_grow(const struct store *store, struct pool *pool, uint64_t size);

/* Writes the log in the link's place. The ring stays, and the log stands for it. */
int store_save(struct store *store, struct pool *pool, struct save_request request,
               struct log_totals *totals);

/* Puts a link in the place of whatever stands for the ring now, or of an empty file. */
int store_link(struct store *store, struct pool *pool);

/* Removes the ring. With `is_only_copy`, the ring takes the output's name instead. */
void store_end(struct store *store, bool is_only_copy);

/* Removes the ring and its link. */
void store_cancel(struct store *store);

#endif
