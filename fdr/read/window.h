/* A view on part of a file. Reading, unlike mapping, keeps the memory in use small, and survives a
 * file that shrinks. */
#ifndef FDR_READ_WINDOW_H
#define FDR_READ_WINDOW_H

#include "fdr/format/decode.h"

#include <sys/types.h>

/* As pread(), but short only at the end of the file. */
ssize_t fdr_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/* Set `fd` and `stride`, and zero the rest. */
struct fdr_window {
    int fd;
    size_t stride; /* The least to read at a time. */
    uint8_t *bytes;
    uint64_t start;
    size_t size, capacity;
    int error; /* The errno of the first failure. */
};

struct fdr_view {
    const uint8_t *bytes;
    size_t size;
};

/* The bytes from `offset` on, until the next call: at least `wanted`, unless the file ends or
 * cannot be read. */
struct fdr_view fdr_window_at(struct fdr_window *window, uint64_t offset, size_t wanted);

/* As fdr_decode(), for the record at `offset`, which may reach up to `end`. */
size_t fdr_window_decode(struct fdr_window *window, struct fdr_dialect dialect, uint64_t offset,
                         uint64_t end, struct fdr_record *record);

void fdr_window_free(struct fdr_window *window);

#endif
