#include "tools/report/sides.h"

#include "tools/base/message.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

const char *flag_other_logs(const struct flag *flag, const char *text)
{
    glob_t found; /* Its paths last as long as the process, like the command line's. */
    if (!access(text, F_OK) || glob(text, 0, NULL, &found))
        return flag_words(flag, text);
    for (size_t i = 0; i < found.gl_pathc; i++)
        words_add(flag->target, found.gl_pathv[i]);
    return NULL;
}

static struct trace *open_or_exit(const struct trace_request *request)
{
    struct trace *trace = trace_open(request);
    if (!trace)
        exit(EXIT_FAILURE);
    return trace;
}

void sides_open(struct sides *sides)
{
    sides->trace = open_or_exit(&sides->request);
    if (!sides->other_logs.count)
        return;
    struct trace_request request = sides->request;
    request.logs = sides->other_logs;
    request.instr_map = sides->other_map ? sides->other_map : request.instr_map;
    sides->other = open_or_exit(&request);
}

static void need_waits(const struct trace *trace, const char *what)
{
    for (size_t i = 0; trace && i < trace->thread_count; i++)
        if (thread_lacks_waits(&trace->threads[i]))
            fail(EXIT_FAILURE,
                 "%s needs waits, and %s has none: it is of an older Luge or of XRay, or was "
                 "recorded with waits=0",
                 what, trace_log_path(trace, trace->threads[i].log));
}

void sides_need_waits(const struct sides *sides, const char *what)
{
    need_waits(sides->trace, what);
    need_waits(sides->other, what);
}

struct destination *sides_output(const struct sides *sides, const char *path)
{
    struct trace_request inputs = {.instr_map = sides->request.instr_map};
    for (size_t i = 0; i < sides->request.logs.count; i++)
        words_add(&inputs.logs, sides->request.logs.items[i]);
    for (size_t i = 0; i < sides->other_logs.count; i++)
        words_add(&inputs.logs, sides->other_logs.items[i]);
    words_add(&inputs.logs, sides->other_map);
    struct destination *destination = destination_open(path, &inputs);
    free(inputs.logs.items);
    return destination;
}

void sides_close(struct sides *sides)
{
    if (sides->other)
        trace_close(sides->other);
    trace_close(sides->trace);
}
