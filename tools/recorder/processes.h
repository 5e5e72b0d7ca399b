/* What /proc tells of the processes of a recording. Pids are as this process sees them. */
#ifndef TOOLS_RECORDER_PROCESSES_H
#define TOOLS_RECORDER_PROCESSES_H

#include "fdr/pool/members.h"

#include <limits.h>

enum sighting {
    PROCESS_GONE, /* Or a zombie. */
    PROCESS_HAS_POOL,
    PROCESS_LACKS_POOL, /* As after an exec. */
    PROCESS_HIDDEN,     /* It exists, and we may not look. */
};

struct mapped_pool {
    ino_t inode;
    bool is_in_memory;
    char path[PATH_MAX];
    char folder[64]; /* In /proc, of a thread that runs. */
};

/* Looks for the pool with this inode, or with 0 for any. `found` may be NULL. */
enum sighting process_look(pid_t pid, ino_t inode, struct mapped_pool *found);

struct process_status {
    pid_t parent;
    pid_t inner_pid; /* In its own namespace. */
    bool is_nested;  /* That is not the namespace of /proc. */
    bool is_stopped;
};

/* False if there is no such process. */
bool process_status(pid_t pid, struct process_status *status);

/* Calls `visit` for each process until it returns false. */
void processes_for_each(bool (*visit)(pid_t pid, void *context), void *context);

/* Finds the pids of members. A member of another pid namespace takes a look at every process, which
 * is done once for each finder. All zeros but for `pool` is a new one. */
struct finder {
    const struct pool *pool;
    struct seen_process *seen;
    size_t count;
    bool has_looked, knows_home, is_at_home;
};

/* 0 if it has gone, and -1 if that cannot be told. */
pid_t finder_pid(struct finder *finder, union member_identity identity);
void finder_free(struct finder *finder);

#endif
