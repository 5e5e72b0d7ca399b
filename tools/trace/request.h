/* Which logs to read and what to keep of them: the flags that every reading command shares.
 *
 *     struct trace_request request = {0};
 *     struct flag flags[] = {{"tree", NULL, flag_switch, &tree, "Group by call stack"}, {0}};
 *     trace_request_parse(&request, argc, argv, &usage, flags);
 *     struct trace *trace = trace_open(&request);
 */
#ifndef TOOLS_TRACE_REQUEST_H
#define TOOLS_TRACE_REQUEST_H

#include "tools/base/flags.h"

enum trace_clock {
    TRACE_EXACT,    /* Nanoseconds. */
    TRACE_TIMELINE, /* The same, with a thread's records at least 1 ns apart, as viewers need. */
    TRACE_TICKS,    /* The first log's own ticks, and raw names: for llvm-xray's formats. */
};

/* An edge of the time window, in nanoseconds. */
struct moment {
    uint64_t offset;
    bool given, from_end;
    const char *wall_clock; /* As it was given, in the place of an offset; or NULL. */
};

/* Zero is the default for all but the logs. */
struct trace_request {
    struct words logs; /* "-" is standard input. */
    bool names_no_log; /* So `logs` has the default. */
    const char *instr_map;
    struct words debug_dirs;
    bool no_demangle, full_names;

    struct moment from, to;
    struct words processes;               /* Pids, or globs over process names. */
    struct words threads;                 /* Tids, or globs over thread names. */
    struct words only, skip, drop, under; /* Globs over function names. */
    uint64_t depth;                       /* How many levels to keep; 0 for all. */
    uint64_t min_duration;

    /* Set by commands, not by the shared flags. */
    enum trace_clock clock;
    bool shows_wall_clock; /* So a log without one deserves a warning. */
    bool quiet;            /* Warnings have been said before. */
    bool ids_suffice;      /* A log without names deserves no warning. */
};

/* Parses a command line of logs, the command's own flags and the shared ones. Ends the process on
 * --help or a mistake. */
void trace_request_parse(struct trace_request *request, int argc, char **argv,
                         const struct usage *usage, const struct flag *own);

/* For a command that parses its own: names the default log if there is none. */
void trace_request_complete(struct trace_request *request);

#endif
