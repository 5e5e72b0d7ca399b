/* Writes a log. Async-signal-safe. After a failure nothing more is written, and `error` says why.
 */
#ifndef FDR_FORMAT_WRITE_H
#define FDR_FORMAT_WRITE_H

#include "fdr/format/checksum.h"

enum { WRITER_STAGE_SIZE = 256 << 10 };

enum { THREAD_NAME_SIZE = 16 };

/* Whose records they are. */
struct fdr_thread {
    uint32_t serial;
    uint32_t image;
    int32_t pid;
    int32_t tid;
    char name[THREAD_NAME_SIZE];
};

/* The end of the file, and the buffer and the segment that may still grow there. */
struct write_position {
    uint64_t size;
    uint64_t buffer_start, segment_start; /* 0 if there is none. */
    struct fdr_buffer_head buffer;
    struct fdr_segment_head segment;
    bool has_buffer; /* Anywhere in the file. */
};

/* Every byte is copied to the stage and hashed there, so a checksum matches the file even if the
 * caller's memory changes meanwhile. */
struct fdr_writer {
    int fd;
    int error; /* -errno */
    struct fdr_clock clock;
    uint64_t size_limit;
    struct write_position queued, written; /* What lies between the two is in the stage. */
    XXH64_state_t hash;                    /* Of the open segment's records, or the open block. */
    uint8_t stage[WRITER_STAGE_SIZE];
};

/* `fd` is an empty file that can seek. */
void fdr_write_start(struct fdr_writer *writer, int fd, struct fdr_clock clock);

void fdr_write_block(struct fdr_writer *writer, uint32_t type, const void *payload, size_t size);

/* Starts a segment: the next records are this thread's and count from `ticks`. Damage costs a whole
 * segment, and a reader holds one in memory, so keep it to some hundred KiB. It continues the last
 * buffer if that is the same thread's: llvm-xray shuffles a thread that has more than 16. */
void fdr_write_thread(struct fdr_writer *writer, const struct fdr_thread *thread, uint64_t ticks,
                      uint32_t cpu);

/* Adds whole records to the segment. */
void fdr_write_records(struct fdr_writer *writer, const void *records, size_t size);

void fdr_write_flush(struct fdr_writer *writer);

/* Cuts the file back to a position at which it was flushed, and forgets the failure. */
void fdr_write_roll_back(struct fdr_writer *writer, struct write_position position);

/* Ends the log, and gives it the writer's clock rate as it is now. Returns `error`. */
int fdr_write_finish(struct fdr_writer *writer, const struct fdr_summary_block *summary);

#endif
