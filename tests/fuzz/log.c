/* Any bytes are refused, or give calls that nest. */
#include "tests/fuzz/fuzz.h"
#include "tools/base/array.h"
#include "tools/commands.h"
#include "tools/convert/convert.h"

#include <fcntl.h>
#include <sched.h>

struct checker {
    const struct trace *trace;
    const struct thread *thread;
    struct call *stack;
    size_t depth;
};

static void check_batch(void *context, struct batch *batch)
{
    struct checker *checker = context;
    if (batch->thread != checker->thread)
        checker->depth = 0;
    checker->thread = batch->thread;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        REQUIRE(call->function < checker->trace->function_count && call->depth <= checker->depth);
        REQUIRE(call->start <= call->end && call->end <= checker->trace->duration);
        REQUIRE(call->first_note + call->note_count <= batch->note_count);
        REQUIRE(call->depth == checker->depth || checker->stack[call->depth].end <= call->start);
        const struct call *parent = call->depth ? &checker->stack[call->depth - 1] : call;
        REQUIRE(parent->start <= call->start && call->end <= parent->end);
        const struct call_extra *extra = call_extra(batch, call);
        REQUIRE(waits_time(&extra->self) <= call->self);
        REQUIRE(waits_time(&extra->total) <= call->end - call->start);
        checker->depth = call->depth;
        ARRAY_ADD(checker->stack, checker->depth) = *call;
    }
}

/* Threads would make the coverage unsteady. */
static void keep_to_one_core(void)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

static void explain(const char *path, bool has_only, bool as_json)
{
    const char *words[] = {"why", path, "-o=/dev/null", as_json ? "-f=json" : "-f=text",
                           "--only=*"};
    why_command(4 + has_only, (char **)words);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static int nowhere;
    if (!nowhere) {
        nowhere = open("/dev/null", O_WRONLY);
        keep_to_one_core();
    }
    /* The header's flags, which nothing depends on, choose the request. */
    unsigned choice = size > 5 ? bytes[5] : 0;
    const char *paths[] = {file_with(bytes, size), file_with(bytes, size)}, *glob = "*[a2]*";
    struct trace_request request = {
        .logs = {paths, choice & 1 ? 2 : 1},
        .clock = choice & 2 ? TRACE_TICKS : TRACE_TIMELINE,
        .from = {30, choice & 4, false, NULL},
        .to = {30, choice & 4, true, NULL},
        .skip = {&glob, choice >> 3 & 1},
        .drop = {&glob, size > 6 && bytes[6] & 2},
        .under = {&glob, choice >> 4 & 1},
        .depth = choice & 32 ? 2 : 0,
        .min_duration = choice & 64 ? 25 : 0,
        .quiet = true,
    };
    struct trace *trace = trace_open(&request);
    if (!trace)
        return 0;
    struct checker checker = {.trace = trace};
    trace_walk(trace, (struct consumer){.take = check_batch, .context = &checker});
    free(checker.stack);
    if (request.clock == TRACE_TICKS) {
        write_yaml(trace, (struct record_style){true, true, true}, destination_of_fd(nowhere));
        write_raw(trace, false, destination_of_fd(nowhere));
    } else if (size > 6 && bytes[6] & 1) {
        write_luge_log(trace, destination_of_fd(nowhere));
    } else if (choice & 128) {
        write_perfetto(trace, destination_of_fd(nowhere));
    } else {
        write_chrome(trace, true, destination_of_fd(nowhere));
    }
    trace_close(trace);
    if (size > 6 && bytes[6] & 4)
        explain(paths[0], choice & 1, choice & 2);
    return 0;
}
