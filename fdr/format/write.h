/* Writes a log. Async-signal-safe. After a failure nothing more is written, and `error` says why.
 */
#ifndef FDR_FORMAT_WRITE_H
#define FDR_FORMAT_WRITE_H

#include "fdr/format/blocks.h"

#include <sys/uio.h>

enum { WRITER_PARTS = 256, WRITER_STAGE_SIZE = 64 << 10 };

enum { THREAD_NAME_SIZE = 16 };

/* Whose records they are. */
struct fdr_thread {
    uint32_t serial;
    uint32_t image;
    int32_t pid;
    int32_t tid;
    char name[THREAD_NAME_SIZE];
};

/* The end of the file, and the buffer that may still grow there. */
struct write_position {
    uint64_t size;
    uint64_t buffer_start; /* 0 if there is none. */
    uint32_t serial;
    bool has_buffer; /* Anywhere in the file. */
};

struct fdr_writer {
    int fd;
    int error; /* -errno */
    struct fdr_clock clock;
    uint64_t size_limit;
    struct write_position queued, written;
    struct fdr_preamble *staged_preamble;
    size_t part_count, staged;
    struct iovec parts[WRITER_PARTS];
    uint8_t stage[WRITER_STAGE_SIZE];
};

/* `fd` is an empty file that can seek. */
void fdr_write_start(struct fdr_writer *writer, int fd, struct fdr_clock clock);

void fdr_write_block(struct fdr_writer *writer, uint32_t type, const void *payload, size_t size);

/* The next records are this thread's and count from `ticks`. They continue the last buffer if it is
 * the same thread's: llvm-xray shuffles a thread that has more than 16. */
void fdr_write_thread(struct fdr_writer *writer, const struct fdr_thread *thread, uint64_t ticks,
                      uint32_t cpu);

void fdr_write_copy(struct fdr_writer *writer, const void *records, size_t size);

/* Does not copy: the records must stay as they are until the next flush. */
void fdr_write_records(struct fdr_writer *writer, const void *records, size_t size);

void fdr_write_flush(struct fdr_writer *writer);

/* Cuts the file back to a position at which it was flushed, and forgets the failure. */
void fdr_write_roll_back(struct fdr_writer *writer, struct write_position position);

/* Ends the log, and gives it the writer's clock rate as it is now. Returns `error`. */
int fdr_write_finish(struct fdr_writer *writer, const struct fdr_summary_block *summary);

#endif
