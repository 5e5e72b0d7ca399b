/* The state that every event reads. */
#ifndef RUNTIME_EVENT_PROCESS_H
#define RUNTIME_EVENT_PROCESS_H

#include "fdr/base/relaxed.h"

#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Functions and scope names, over the life of a process. */
enum { ID_LIMIT = 1 << 22 };

/* What the hot path knows of an id. The high bits number a watched id's trigger. */
enum { ID_RECORDED = 1, ID_WATCHED = 2, ID_TRIGGER_SHIFT = 2 };

/* A fork wipes the epoch, with or without glibc's handlers. */
enum { EPOCH_FORKED, EPOCH_BEING_ADOPTED, EPOCH_FIRST };

struct session;

/* Written under the control lock. */
struct process {
    _Atomic uint32_t *epoch; /* Changes with the session, which sends every thread the slow way. */
    _Atomic uint8_t *ids;
    _Atomic uint64_t min_ticks;
    _Atomic uint64_t trigger_ticks; /* The least that fires any trigger. */
    _Atomic bool recording;
    _Atomic bool diverted; /* Sleds go to the program's XRay handlers. */
    _Atomic bool sampling;
    _Atomic(struct session *) session;
};

extern HIDDEN struct process process;

#endif
