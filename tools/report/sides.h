/* The logs of a command that takes --diff. */
#ifndef TOOLS_REPORT_SIDES_H
#define TOOLS_REPORT_SIDES_H

#include "tools/output/destination.h"
#include "tools/trace/trace.h"

struct sides {
    struct trace_request request;
    struct words other_logs; /* Empty without --diff. */
    const char *other_map;
    struct trace *trace, *other;
};

/* Two rows for a table of flags. */
#define DIFF_FLAGS(sides)                                               \
    {"diff", "OTHER", flag_other_logs, &(sides).other_logs,             \
     "Show what changed since this log; repeatable, or a quoted glob"}, \
        {"diff-map", "FILE", flag_text, &(sides).other_map,             \
         "Names for OTHER, if not those of --instr_map"}

const char *flag_other_logs(const struct flag *flag, const char *text);

/* Opens the traces. Ends the process if it cannot. */
void sides_open(struct sides *sides);

/* Ends the process, in the name of `what`, unless both sides have waits. */
void sides_need_waits(const struct sides *sides, const char *what);

/* As destination_open(), with the inputs of both sides. */
struct destination *sides_output(const struct sides *sides, const char *path);

void sides_close(struct sides *sides);

#endif
