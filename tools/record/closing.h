/* What is said once a log has been written. */
#ifndef TOOLS_RECORD_CLOSING_H
#define TOOLS_RECORD_CLOSING_H

#include "fdr/pool/pool.h"
#include "fdr/protocol/options.h"
#include "tools/base/text.h"

/* "1,234 calls on 2 threads, 1.2 MiB in luge.xray" */
void text_log_totals(struct text *text, const struct log_totals *totals, const char *path);

/* "; next: luge convert luge.xray -o trace.json" */
void text_next_command(struct text *text, const char *path);

void text_size(struct text *text, uint64_t bytes);
void text_counted(struct text *text, uint64_t count, const char *noun);

struct run_outcome {
    const struct pool *pool;
    const struct options *options;
    const char *path;
    const char *program; /* The command's file; or NULL. */
    struct log_totals totals;
    int stopped_by; /* -errno, if the log reached its limit. */
    bool was_truncated;
    uint64_t cpu_ns; /* That the command and its children used. */
};

/* What has come of the options: globs that matched nothing, and triggers. */
void say_run_notes(const struct run_outcome *run);

/* With the likely cause. `path` may be NULL. */
void say_nothing_was_recorded(const struct run_outcome *run);

/* The warnings of the run, and then its one closing line. */
void say_run_outcome(const struct run_outcome *run);

#endif
