/* Rewrites the records of another format as a temporary FDR file, so that one decoder serves all.
 */
#ifndef FDR_READ_REWRITE_H
#define FDR_READ_REWRITE_H

#include "fdr/read/log.h"

enum { FDR_REWRITE_BUFFER_SIZE = 64 << 10, FDR_FUNCTION_ID_MAX = (1 << 28) - 1 };

/* A record of basic mode. */
struct FDR_PACKED fdr_basic_record {
    uint16_t type;
    uint8_t cpu, kind;
    uint32_t id;
    union FDR_PACKED {
        struct FDR_PACKED {
            uint64_t ticks;
            int32_t tid, pid;
        } function;
        struct FDR_PACKED {
            int32_t tid, pid;
            uint64_t value;
        } argument;
    };
    uint8_t spare[8];
};

enum { FDR_BASIC_FUNCTION, FDR_BASIC_ARGUMENT };

struct fdr_rewriter {
    int fd;
    bool failed;
    uint64_t written, ticks;
    uint16_t cpu;
    int32_t pid, tid;
    size_t size, buffer_start; /* In `bytes`; no buffer is open if they are equal. */
    uint8_t bytes[2 * FDR_REWRITE_BUFFER_SIZE];
};

void fdr_rewrite_start(struct fdr_rewriter *rewriter);

/* Takes a function record, an argument or an event. Its time is `ticks`. */
void fdr_rewrite(struct fdr_rewriter *rewriter, int32_t pid, int32_t tid,
                 const struct fdr_record *record);

/* Puts the new file in the place of log->fd. On failure sets log->failure. */
void fdr_rewrite_finish(struct fdr_rewriter *rewriter, struct fdr_log *log);

/* The same, and opens it as a log with this header. Returns as fdr_open() does. */
const char *fdr_open_rewritten(struct fdr_log *log, struct fdr_rewriter *rewriter,
                               struct fdr_header header);

#endif
