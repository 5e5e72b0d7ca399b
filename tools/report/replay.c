/* luge replay */
#include "tools/base/array.h"
#include "tools/base/digits.h"
#include "tools/base/human.h"
#include "tools/commands.h"
#include "tools/output/destination.h"
#include "tools/output/labels.h"
#include "tools/output/waits.h"
#include "tools/trace/wall_clock.h"

#include <inttypes.h>
#include <stdlib.h>

enum { START_WIDTH = 14, DURATION_WIDTH = 8, GAP = 2 };
enum { SHORT_TIMES = 4096 };

static const struct usage usage = {
    "luge replay [LOG...] [OPTIONS]",
    "Prints each thread's calls in order, indented under their callers.",
    "  luge replay luge.xray --last 20\n"
    "  luge replay luge.xray --under handle_request --min-duration 1ms\n"
    "  luge replay luge.xray --wall-clock --from 14:30:05.250 --to 14:30:05.260\n",
};

struct replay {
    const struct trace *trace;
    struct destination *destination;
    bool wall_clock;
    int start_width;
    size_t width;                /* That lines should fit; 0 for any. */
    struct fitted_names *names;  /* Only with a width. */
    struct text *labels;         /* By function. */
    struct text short_times;     /* The time column for each duration below SHORT_TIMES. */
    const struct thread *thread; /* The one being printed. */

    /* For --last. */
    uint64_t *unwanted;   /* By thread: how many more calls to pass over. */
    uint64_t passed;      /* Calls passed over since the last line. */
    struct text *callers; /* By depth: the lines of the passed calls that are still open. */
    size_t caller_count;
};

static void put_start(struct text *text, const struct replay *replay, uint64_t ns)
{
    if (replay->wall_clock) {
        text_wall_clock(text, trace_wall_ns(replay->trace, ns));
        return;
    }
    char *to = PUT(text_room(text, 2 + DIGITS_ROOM), "  ");
    text_end_at(text, human_moment(to - (ns >= 10000000000) - (ns >= 100000000000), ns));
}

static void put_duration(struct text *text, const struct replay *replay, uint64_t ns)
{
    if (ns < SHORT_TIMES)
        text_add(text, replay->short_times.start + ns * DURATION_WIDTH, DURATION_WIDTH);
    else
        text_human(text, human_duration, ns, DURATION_WIDTH);
    text_put(text, "  ");
}

static void put_marks(struct text *text, const struct replay *replay, const struct batch *batch,
                      const struct call *call)
{
    text_call_flags(text, call);
    if (replay->trace->functions[call->function].calls_partial)
        text_put(text, CALLS_PARTIAL_MARK);
    if (call->flags & CALL_HAS_EXTRA)
        text_waits(text, &call_extra(batch, call)->total, call->end - call->start);
}

static void put_fitted_label(struct text *text, const struct replay *replay,
                             const struct batch *batch, const struct call *call, size_t used)
{
    struct text label = {0};
    put_marks(&label, replay, batch, call);
    size_t width = room_after(replay->width, used + label.size);
    label.size = 0;
    text_fitted_label(&label, &replay->trace->functions[call->function], replay->names, width);
    text_printable(text, (struct bytes){label.start, label.size});
    text_free(&label);
}

static void put_call(struct text *text, const struct replay *replay, const struct batch *batch,
                     const struct call *call)
{
    const struct text *label = &replay->labels[call->function];
    size_t line_start = text->size;
    put_start(text, replay, call->start);
    put_duration(text, replay, call->end - call->start);
    text_indent(text, call->depth);
    if (replay->width)
        put_fitted_label(text, replay, batch, call, text->size - line_start);
    else
        text_add(text, label->start, label->size);
    if ((call->note_count | call->flags) && call_has_payloads(batch, call)) {
        text_put(text, " (");
        text_payloads(text, batch, call);
        text_put(text, ")");
    }
    if (call->flags || replay->trace->switch_count)
        put_marks(text, replay, batch, call);
    text_put(text, "\n");
}

static void put_note(struct text *text, const struct replay *replay, const struct note *note)
{
    put_start(text, replay, note->time);
    if (note->kind >= NOTE_STALL)
        put_duration(text, replay, note->length);
    else
        text_format(text, "%*s", DURATION_WIDTH + GAP, "");
    text_indent(text, note->depth);
    text_put(text, "* ");
    text_printable(text, note->name);
    if (note->kind == NOTE_COUNTER)
        text_format(text, " = %" PRId64, (int64_t)note->value);
    else if (note->kind == NOTE_LOST)
        text_format(text, "%" PRIu64 " calls lost", note->value);
    else if (note->kind == NOTE_RUNNER)
        text_format(text, "on thread %" PRIu64, note->value);
    else if (note->kind == NOTE_TYPED)
        text_format(text, "event of type %" PRIu64, note->value);
    else if (note->kind == NOTE_CUSTOM)
        text_put(text, "event");
    else if (note->kind >= NOTE_STALL)
        text_put(text, word_for_delay(note->kind));
    if (note->is_estimated)
        text_put(text,
                 wait_is_assumed(note) ? " [estimated]" : " [here or in an untimed call nearby]");
    if (note->data.size) {
        text_put(text, " (");
        text_payload(text, note);
        text_put(text, ")");
    }
    text_put(text, "\n");
}

/* Page faults show only on the lines of their calls. */
static bool has_line(const struct note *note)
{
    return note_is_shown(note) && note->kind != NOTE_FAULTS && note->kind != NOTE_MAJOR_FAULTS;
}

/* The calls from `first` on, and the notes that follow the call before it. */
static void put_lines(const struct replay *replay, struct batch *batch, size_t first)
{
    size_t note = 0;
    for (size_t call = first; call <= batch->call_count; call++) {
        for (; note < batch->note_count; note++) {
            const struct note *next = &batch->notes[note];
            if (note_stands_alone(next) && next->next_call > call)
                break;
            if (has_line(next) && next->next_call == call)
                put_note(&batch->output, replay, next);
        }
        if (call < batch->call_count)
            put_call(&batch->output, replay, batch, &batch->calls[call]);
    }
}

static void start_thread(struct replay *replay, const struct thread *thread)
{
    if (thread == replay->thread)
        return;
    struct text text = {0};
    text_format(&text, "%s%s %" PRId32 "%s", replay->thread ? "\n" : "", thread_word(thread),
                thread->tid, *thread->name ? " " : "");
    text_printable(&text, bytes_of(thread->name));
    text_format(&text, ", process %" PRId32 "%s", thread->pid, *thread->process_name ? " " : "");
    text_printable(&text, bytes_of(thread->process_name));
    struct text heading = {0};
    text_put(&heading, replay->wall_clock ? "start, UTC" : "start");
    if (replay->wall_clock)
        text_time_zone(&heading, replay->trace->epoch_ns + thread->start);
    text_format(&text, "\n%*s%*s  function\n", replay->start_width, text_string(&heading),
                DURATION_WIDTH, "time");
    text_free(&heading);
    destination_write(replay->destination, &text);
    text_free(&text);
    replay->thread = thread;
}

static void prepare_all(void *context, struct batch *batch)
{
    const struct replay *replay = context;
    put_lines(replay, batch, 0);
    destination_pack(replay->destination, &batch->output);
}

static void take_all(void *context, struct batch *batch)
{
    struct replay *replay = context;
    bool has_lines = batch->call_count;
    for (size_t i = 0; i < batch->note_count && !has_lines; i++)
        has_lines = has_line(&batch->notes[i]);
    if (has_lines) {
        start_thread(replay, batch->thread);
        destination_write_packed(replay->destination, &batch->output);
    }
}

static void count_calls(void *context, struct batch *batch)
{
    struct replay *replay = context;
    replay->unwanted[batch->thread - replay->trace->threads] += batch->call_count;
}

/* Of the batch's first `count` calls, remembers the last one and its callers. */
static void pass_over(struct replay *replay, const struct batch *batch, size_t count)
{
    replay->passed += count;
    size_t found = batch->calls[count - 1].depth + 1;
    while (replay->caller_count < found)
        ARRAY_ADD(replay->callers, replay->caller_count) = (struct text){0};
    while (count-- && found) {
        const struct call *call = &batch->calls[count];
        if (call->depth < found) {
            found = call->depth;
            replay->callers[found].size = 0;
            put_call(&replay->callers[found], replay, batch, call);
        }
    }
}

static void put_callers(struct text *text, struct replay *replay, uint32_t depth)
{
    for (size_t i = 0; i < depth; i++)
        text_add(text, replay->callers[i].start, replay->callers[i].size);
    if (replay->passed > depth) {
        text_format(text, "%*s", replay->start_width + DURATION_WIDTH + GAP, "");
        text_indent(text, depth);
        text_put(text, "... ");
        text_human(text, human_count, replay->passed - depth, 0);
        text_put(text, replay->passed - depth == 1 ? " earlier call\n" : " earlier calls\n");
    }
    replay->passed = 0;
}

static void take_last(void *context, struct batch *batch)
{
    struct replay *replay = context;
    uint64_t *unwanted = &replay->unwanted[batch->thread - replay->trace->threads];
    size_t first = *unwanted < batch->call_count ? *unwanted : batch->call_count;
    *unwanted -= first;
    if (first)
        pass_over(replay, batch, first);
    if (first == batch->call_count && (*unwanted || replay->passed))
        return;
    if (replay->passed)
        put_callers(&batch->output, replay, batch->calls[first].depth);
    put_lines(replay, batch, first);
    destination_pack(replay->destination, &batch->output);
    take_all(replay, batch);
}

static void replay_last(struct replay *replay, uint64_t last)
{
    const struct trace *trace = replay->trace;
    replay->unwanted = array_new(trace->thread_count, sizeof *replay->unwanted);
    trace_walk(trace, (struct consumer){.take = count_calls, .context = replay});
    for (size_t i = 0; i < trace->thread_count; i++)
        replay->unwanted[i] -= replay->unwanted[i] < last ? replay->unwanted[i] : last;
    trace_walk(trace, (struct consumer){.take = take_last, .context = replay});

    for (size_t i = 0; i < replay->caller_count; i++)
        text_free(&replay->callers[i]);
    free(replay->callers);
    free(replay->unwanted);
}

int replay_command(int argc, char **argv)
{
    struct trace_request request = {0};
    const char *output = NULL;
    uint64_t last = 0;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here; default: standard output"},
        {"last", "N", flag_positive, &last, "Only each thread's last N calls, under their callers"},
        {"wall-clock", NULL, flag_switch, &request.shows_wall_clock,
         "Give starts as the local date and time"},
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    struct trace *trace = trace_open(&request);
    if (!trace)
        return EXIT_FAILURE;

    struct replay replay = {.trace = trace, .destination = destination_open(output, &request)};
    replay.wall_clock = request.shows_wall_clock;
    replay.start_width = replay.wall_clock ? WALL_CLOCK_WIDTH : START_WIDTH;
    if (!request.full_names && !request.no_demangle &&
        (replay.width = destination_width(replay.destination)))
        replay.names = fit_function_names(trace->functions, trace->function_count, NULL);
    replay.labels = printable_labels(trace->functions, trace->function_count);
    for (uint64_t ns = 0; ns < SHORT_TIMES; ns++)
        text_human(&replay.short_times, human_duration, ns, DURATION_WIDTH);
    if (last)
        replay_last(&replay, last);
    else
        trace_walk(trace, (struct consumer){prepare_all, take_all, &replay});
    destination_close(replay.destination);
    text_free(&replay.short_times);
    fitted_names_free(replay.names);
    labels_free(replay.labels, trace->function_count);
    trace_close(trace);
    return 0;
}
