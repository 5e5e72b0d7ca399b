/* Takes a log apart by the rules of docs/log-format.md, strictly, and apart from fdr's reader. */
#ifndef TESTS_UNIT_WRITTEN_LOG_H
#define TESTS_UNIT_WRITTEN_LOG_H

#include "fdr/format/blocks.h"

enum { LOG_THREADS = 64, LOG_BLOCKS = 4096 };

struct written_log {
    /* By serial. */
    struct written_thread {
        uint32_t *words; /* The id and kind of each function record. */
        size_t count, carried, buffers;
    } threads[LOG_THREADS];
    struct written_block {
        uint32_t type;
        size_t size;
        uint8_t *payload;
    } blocks[LOG_BLOCKS];
    size_t block_count;
    struct fdr_summary_block summary;
};

/* Fails the test if the file is no whole log. The result lasts until the next call. */
const struct written_log *read_written_log(int fd);

#endif
