/* The recorder: the one process of a recording that has its files. It keeps the starter's rights
 * and outlives the program. The pool's writers may have fewer rights, so it trusts nothing there.
 */
#ifndef TOOLS_RECORDER_RECORDER_H
#define TOOLS_RECORDER_RECORDER_H

#include "fdr/base/output.h"
#include "fdr/pool/files/link.h"
#include "fdr/pool/files/store.h"
#include "fdr/pool/log/drain.h"
#include "fdr/protocol/board.h"
#include "fdr/protocol/options.h"
#include "fdr/protocol/questions.h"

#include <pthread.h>

struct recorder {
    struct pool pool;
    struct options options;
    struct store store;
    int watch_fd; /* For the recorder's own locks on the pool. */
    struct board_writer board;

    /* Answers QUESTION_EXIT and its kin, and may end the process. NULL: they do nothing. */
    void (*answer_ending)(struct recorder *recorder, const struct question *question);

    /* Takes the place of drain_round(), where there is to be no log. */
    size_t (*drain_elsewhere)(void);

    pthread_mutex_t lock; /* Guards the store's output, and the next two. */
    bool is_saved;        /* The log is written, and no process has joined since. */
    bool is_closed;       /* No process may join any more. */

    pthread_t keeper;
    _Atomic bool keeper_stops;
    struct drain drain;
};

static inline bool recorder_drains(const struct recorder *recorder)
{
    return recorder->pool.shape.flags & POOL_DRAINED;
}

/* Whether any process is present in the pool. */
static inline bool recorder_has_users(const struct recorder *recorder)
{
    return link_has_users(recorder->watch_fd);
}

/* The time on the recording's clock. */
uint64_t recorder_now(struct recorder *recorder);

/* Ends the process if no thread can be started. */
pthread_t recorder_thread(void *(*run)(void *), void *argument);

#endif
