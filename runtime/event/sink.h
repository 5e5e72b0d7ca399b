/* A sink is all that events know of a recording: its pool, and how to write there. */
#ifndef RUNTIME_EVENT_SINK_H
#define RUNTIME_EVENT_SINK_H

#include "fdr/pool/chunks.h"
#include "fdr/pool/naming.h"
#include "fdr/protocol/board.h"
#include "fdr/protocol/options.h"
#include "runtime/event/process.h"
#include "runtime/event/timing/limits.h"
#include "runtime/os/spin_lock.h"

/* Constant once process.sink shows it, but for the last part, and in a child that takes it over. */
struct sink {
    struct pool pool;
    struct board board; /* Context: the control lock. */
    struct fdr_clock clock;
    uint64_t min_ticks;
    struct timing_limits limits;
    struct fast *fast; /* NULL if every function is timed. */
    uint64_t trigger_ticks[TRIGGERS_MAX];
    uint32_t slow_calls_kept;
    uint32_t epoch;
    uint32_t number; /* Differs for each pool that this process and its parents have had. */
    int32_t pid;
    uint32_t pid_space;
    bool needs_logger;  /* Sleds feed it only while the program's handler is the logger. */
    bool tells_nothing; /* `luge record` says the warnings, at its end. */

    struct track *_Atomic *holders; /* By chunk: the last track of this process that held it. */
    _Atomic uint32_t holder_cursor;
    _Atomic uint64_t next_own_search; /* Ticks. */
    spin_lock naming_lock;
    struct naming naming;
    _Atomic uint32_t naming_image;
};

/* The sink in use, or else the one whose recording has stopped but is not yet saved; or NULL. It
 * stays whole until sink_drop(). Async-signal-safe. */
struct sink *sink_hold(void);
void sink_drop(struct sink *sink);

/* For the session. */
extern HIDDEN struct sink *_Atomic stopped_sink;
extern HIDDEN _Atomic uint32_t sink_holds;

/* Context for these: own work. */

/* Something goes untraced. It is said, and the log keeps it. */
__attribute__((format(printf, 1, 2))) void warning(const char *format, ...);

/* Has the chunks of dead processes freed, unless that was done just now. */
void sink_search_for_dead(struct sink *sink, bool is_urgent);

#endif
