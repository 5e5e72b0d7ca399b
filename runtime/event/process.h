/* The state that every event reads. */
#ifndef RUNTIME_EVENT_PROCESS_H
#define RUNTIME_EVENT_PROCESS_H

#include "fdr/base/relaxed.h"
#include "runtime/os/attributes.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Functions and scope names, over the life of a process. */
enum { ID_LIMIT = 1 << 22 };

/* What the hot path knows of an id. The high bits number a watched id's trigger. */
enum { ID_RECORDED = 1, ID_WATCHED = 2, ID_VALUES = 4, ID_UNTIMED = 8, ID_TRIGGER_SHIFT = 8 };
enum { ID_ALWAYS_TIMED = ID_WATCHED | ID_VALUES }; /* These rule ID_UNTIMED out. */

/* A fork wipes the epoch, with or without glibc's handlers. */
enum { EPOCH_FORKED, EPOCH_BEING_ADOPTED, EPOCH_FIRST };

struct sink;

/* What events need of the session. Context: own work. None waits for the control lock. */
struct session_calls {
    /* In a forked child, before its first event. */
    void (*adopt_fork)(void);
    /* The pool takes no more. If leaving has to wait, this is called again. */
    void (*leave)(void);
    /* Context: the main thread, as it calls pthread_exit(); not own work. */
    void (*end_main_thread)(void);
};

/* Written under the control lock. */
struct process {
    _Atomic uint32_t *epoch; /* Changes with the sink, which sends every thread the slow way. */
    _Atomic uint16_t *ids;
    _Atomic uint64_t least_notable_ticks; /* No shorter call matters to the triggers. */
    _Atomic bool diverted;                /* Sleds go to the program's handlers. */
    _Atomic bool is_lean;                 /* The lean step may be tried. */
    _Atomic uint64_t min_ticks;
    _Atomic uint64_t trigger_ticks; /* The least that fires any trigger. */
    _Atomic bool recording;
    _Atomic bool may_be_filtered;       /* By seccomp; see gap_expect_filter(). */
    _Atomic bool sampling;              /* For the budget. */
    _Atomic bool has_fibers;            /* An event sets it, for good. */
    _Atomic bool has_detours;           /* So the C library may be patched. It stays set. */
    _Atomic bool keeps_arguments;       /* A call that logs one is kept, however short it is. */
    _Atomic bool *repeats;              /* By id: its entry sled may lie in a loop. */
    _Atomic uint64_t slow_child_ticks;  /* A slow call keeps its children that last so long. */
    _Atomic uint64_t uncalled_triggers; /* Bit N: no call that trigger N watches has ended. */
    struct targets *_Atomic targets;
    pthread_t starting_thread; /* Luge's own, while the C library, maybe patched, starts it. */
    _Atomic(struct sink *) sink;
    const struct session_calls *_Atomic session;
    struct attach_frame *_Atomic open_calls; /* See slow/open_calls.h; or NULL. */
};

extern HIDDEN struct process process;

static inline void process_adopt_fork(void)
{
    if (UNLIKELY(PEEK(*process.epoch) < EPOCH_FIRST))
        process.session->adopt_fork();
}

#endif
