/* Opens any XRay log, and finds each thread's records without reading them all. Whatever is wrong
 * past the header is listed as a fault and passed over. */
#ifndef FDR_READ_LOG_H
#define FDR_READ_LOG_H

#include "fdr/format/decode.h"

#include <stdbool.h>

/* A stretch of one thread's records that can be decoded on its own. */
struct fdr_run {
    struct fdr_thread_id thread;
    uint64_t order; /* Among the thread's buffers. */
    uint64_t offset;
    uint64_t ticks; /* The clock and the CPU before its first record. */
    uint32_t size;
    uint16_t cpu;
    bool has_checksum; /* It is one whole segment, for fdr_run_is_intact(). */
};

/* Unescaped, of a size that suits its type, and with a zero byte behind it. */
struct fdr_block {
    uint32_t type;
    size_t size;
    uint8_t *payload;
    bool is_shared; /* The payload is another log's. */
};

struct fdr_fault {
    uint64_t offset, size;
    const char *what; /* "a damaged block"; NULL for records inside a buffer. */
};

enum { FDR_FAULTS_LISTED = 20 };

/* All zero but for `fd`, which is -1, is a closed log. */
struct fdr_log {
    int fd; /* Always FDR: other formats are rewritten to a temporary file. */
    uint64_t size;
    struct fdr_dialect dialect; /* Of the records at `fd`. */
    struct fdr_header header;   /* As the given file has it. */
    bool has_checksums, is_rewritten, was_ring, is_cut_short;
    bool rate_is_doubtful; /* The header is damaged, perhaps in the clock's rate. */
    struct fdr_run *runs;  /* Thread by thread, each in order of time. */
    struct fdr_block *blocks;
    uint64_t *buffers; /* Where each starts, empty ones too. */
    size_t run_count, block_count, buffer_count;
    struct fdr_fault faults[FDR_FAULTS_LISTED];
    uint64_t fault_count, faulty_bytes;
    const char *failure;
};

/* Whether a file that starts with these bytes is for fdr_open(). */
bool fdr_is_binary_log(const void *start, size_t size);

/* `fd` is a regular file, which the log takes over. Returns NULL, or why it cannot be read. Either
 * way the log needs fdr_close(). */
const char *fdr_open(struct fdr_log *log, int fd);

void fdr_close(struct fdr_log *log);

/* Frees the names that `other` has too, and uses those, for as long as both are open. */
void fdr_share_names(struct fdr_log *log, const struct fdr_log *other);

/* Whether a run's bytes match its checksum, if it has one. fdr_open() checks all the rest of a log,
 * and leaves this to whoever reads the records anyway. */
bool fdr_run_is_intact(const struct fdr_run *run, const uint8_t *bytes);

/* The payload of the first block of this type, or NULL. */
const void *fdr_find_block(const struct fdr_log *log, uint32_t type);

void fdr_add_fault(struct fdr_log *log, struct fdr_fault fault);

/* A file without a name, in $TMPDIR; or -1 with errno set. */
int fdr_temporary_file(void);

#endif
