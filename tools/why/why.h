/* `luge why`. An incident is one slow call. The work goes in this order:
 *
 *     census.c     a walk for each function's median and its slowest calls
 *     choose.c     picks the incidents; guess.c says of which functions, if nothing else does
 *     collect.c    a walk for their parts, and for the usual calls that no trigger's file gives
 *     verdict.c    compares the two, and finds the path and the cause
 *     meanwhile.c  a walk over the incidents' times, for what other threads did
 *     list.c, detail.c and hints.c write the text, and rows.c JSON and CSV.
 */
#ifndef TOOLS_WHY_WHY_H
#define TOOLS_WHY_WHY_H

#include "tools/base/array.h"
#include "tools/output/labels.h"
#include "tools/output/sheet.h"
#include "tools/stats/statistics.h"
#include "tools/why/parts.h"

/* A function with fewer calls has no usual one. */
enum { USUAL_CALLS_LEAST = 3 };

enum cause { CAUSE_UNKNOWN, CAUSE_RUNNING, CAUSE_BLOCKED, CAUSE_PREEMPTED, CAUSE_FAULTS };

/* From the root down to where the time went, as numbers of parts. */
struct path {
    uint32_t *steps;
    size_t length;
    uint32_t core; /* The last step that has half of the excess. Only one step may follow it. */
};

/* What another thread did during an incident, or during its wait for a lock. */
struct neighbour {
    const struct thread *thread;
    size_t alike;   /* Other threads that waited in the same function. */
    uint64_t known; /* How much of that time its records cover. */
    struct waits waits;
    struct parts parts; /* Their root stands for the thread. */
    struct path path;
};

struct incident {
    const struct thread *thread;
    uint32_t function;
    uint64_t start, end;
    const struct trigger *trigger; /* NULL if it is not the call that a file was saved for. */
    struct usual_call usual;
    bool usual_is_saved; /* A trigger's file gave it. */
    bool is_found;       /* The cuts have left it. */
    struct parts parts;
    uint32_t *callers; /* Innermost first. */
    size_t caller_count;

    bool is_compared; /* The usual call's parts are known, and it was much quicker. */
    struct path path;
    enum cause cause;
    size_t group; /* Alike incidents share it; from 1. */

    const struct longest *lock_wait; /* On its path; or NULL. */
    struct neighbour holder;         /* Its `thread` is NULL if the log has nothing of it. */
    struct neighbour *neighbours;    /* The busiest first. Only for the one that is explained. */
    size_t neighbour_count, neighbours_left_out;
};

struct slow_call_place {
    const struct thread *thread;
    uint64_t start, end;
};

#define NO_CALLER UINT32_MAX

/* Of a function's calls that lie in no other call of it. */
struct tally {
    struct slow_call_place *slowest; /* The slowest first. */
    size_t slowest_count;
    struct slow_call_place last;
    uint64_t limit; /* Calls that last this long are not usual. */

    /* For the guess at which functions are requests. */
    uint32_t caller; /* Of the slowest. */
    uint64_t time, blocked, self_blocked, blocked_calls;
    uint64_t in_named_waits; /* In itself or its children, if their names say that they wait. */
    bool has_values, names_a_wait;
};

struct why {
    struct trace *trace;
    uint64_t top; /* At most so many incidents. */
    bool *wanted; /* By function; NULL for all. */
    struct tally *tallies;
    struct statistics statistics;

    struct incident *incidents; /* In the end: group by group, the slowest first. */
    size_t count;
    bool guesses; /* Neither a trigger nor --only says which calls matter. */
    struct incident *explained;
    struct fitted_names *names; /* NULL if lines may have any width. */
    size_t width;
};

static inline uint64_t incident_time(const struct incident *incident)
{
    return incident->end - incident->start;
}

static inline const struct part *step_of(const struct parts *parts, struct path path, size_t step)
{
    return &parts->items[path.steps[step]];
}

/* census.c */
void take_census(struct why *why);

/* guess.c: by function, whether it looks like a piece of work and not like a wait for one. */
bool *guess_requests(const struct why *why);
bool names_a_wait(const char *name);

/* choose.c */
void choose_incidents(struct why *why);

/* collect.c */
void collect_parts(struct why *why);

/* verdict.c */
void compare_with_usual(struct incident *incident, const struct call_node *nodes, size_t count);
void judge_incidents(struct why *why);
struct path find_path(struct parts *parts);

enum change { CHANGE_NEW = 1, CHANGE_RARE = 2, CHANGE_MORE_CALLS = 4, CHANGE_SLOWER = 8 };

struct difference {
    uint32_t part;
    unsigned changes;
    double calls_factor, time_factor; /* For each call of its parent; for each of its own. */
};

/* The parts that make a notable share of the excess, each before its children; for free(). */
struct difference *find_differences(const struct incident *incident, size_t *count);

/* meanwhile.c */
void watch_other_threads(struct why *why);
void neighbour_free(struct neighbour *neighbour);

/* words.c. None of these escapes the text. */
const char *cause_word(enum cause cause);
const char *function_word(const struct why *why, uint32_t function);
bool is_nameless(const struct function *function);
void text_name(struct text *text, const struct why *why, uint32_t function);
void text_call(struct text *text, const struct why *why, const struct part *part);

/* With the request, also if a callee has its values. */
void text_root(struct text *text, const struct why *why, const struct parts *parts);

/* The steps from `first` on. Leaves out some in the middle to come near `width`. */
void text_path(struct text *text, const struct why *why, const struct parts *parts,
               struct path path, size_t first, size_t width);
void text_shares(struct text *text, uint64_t time, const struct waits *waits, enum cause first);
void text_cause(struct text *text, const struct why *why, const struct incident *incident);
void text_thread(struct text *text, const struct thread *thread);

/* The last few steps of its path. */
void text_whereabouts(struct text *text, const struct why *why, const struct neighbour *neighbour,
                      size_t steps);

/* Adds the line, safe for a terminal, and empties it. */
void end_line(struct text *out, struct text *line);

/* hints.c: zero-terminated sentences in a row. */
void text_hints(struct text *text, const struct why *why, const struct incident *incident);

void text_list(struct text *out, const struct why *why);
void text_detail(struct text *out, const struct why *why, const struct incident *incident);
void write_rows(struct sheet *sheet, const struct why *why);

#endif
