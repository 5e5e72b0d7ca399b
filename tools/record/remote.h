/* Reaches a recording from outside, through its pool. So the kernel decides who may: the user who
 * started it, and root, from any namespace. A failure ends the process with a message. */
#ifndef TOOLS_RECORD_REMOTE_H
#define TOOLS_RECORD_REMOTE_H

#include "fdr/protocol/orders.h"

#include <sys/types.h>

struct remote {
    pid_t pid;
    struct pool pool;
    int fd;
    ino_t inode;
    char *options_text;
    struct options options;
};

/* `pid_text` names any process of a recording that has the option `control`, or its recorder. */
void remote_open(struct remote *remote, const char *pid_text);

struct answers {
    uint32_t processes; /* That have followed. */
    uint32_t silent;    /* That are stopped, or have not answered in time. */
    int most_changed;
    int error; /* -errno of some process; -ENOENT only if no glob matched in any. */
    bool has_report;
};

/* Gives the order, or with NULL asks for the report, and waits for every process. The pool's
 * section of orders stays as they leave it until this process ends. */
struct answers remote_order(struct remote *remote, const struct order *order);

/* Gives the recorder more values of `args`, and returns an order's `added_args`. Ends the process
 * if it cannot. */
uint32_t remote_add_args(const struct remote *remote, const option_args *args);

#endif
