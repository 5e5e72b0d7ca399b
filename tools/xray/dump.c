/* `luge fdr-dump` */
#include "fdr/read/window.h"
#include "tools/base/array.h"
#include "tools/base/digits.h"
#include "tools/base/message.h"
#include "tools/base/parallel.h"
#include "tools/commands.h"
#include "tools/output/destination.h"
#include "tools/trace/records.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LINE_ROOM = 80, PIECE_SIZE = 32 << 10 };

/* With --verify, what stands before a record depends on the one before it. */
enum group { PREAMBLE, CLOCK, FUNCTION, OTHER };

/* A buffer's preamble, or a run. */
struct piece {
    uint64_t offset;
    const struct fdr_run *run;
};

struct lane {
    _Alignas(64) struct fdr_window window;
    struct text out;
    uint8_t first_type; /* Of a job that goes on inside a buffer: its lead-in is left to deliver. */
    bool lacks_lead_in, started;
    enum group last;
};

struct dump {
    const struct fdr_log *file;
    bool verify;
    struct destination *destination;
    struct piece *pieces;
    size_t *job_starts; /* Into the pieces; one more than there are jobs. */
    enum group last;
    struct lane lanes[PARALLEL_LANES];
};

static const struct usage usage = {
    "luge fdr-dump [LOG] [OPTIONS]",
    "Prints each record of an FDR log, as llvm-xray does.",
    "  luge fdr-dump --verify luge.xray | less\n",
};

static const char *lead_in(enum group before, uint8_t type)
{
    switch (type) {
    case FDR_FUNCTION:
        return before == CLOCK ? "\n-  " : "-  ";
    case FDR_NEW_CPU:
        return before == PREAMBLE ? "\nBody:\n " : before == FUNCTION ? "\nMetadata:  " : " ";
    case FDR_TSC_WRAP:
        return before == FUNCTION ? "\nMetadata: " : " ";
    case FDR_CALL_ARGUMENT:
        return " : ";
    case FDR_END_OF_BUFFER:
        return " *** ";
    default:
        return before == CLOCK ? "\n*  " : "*  ";
    }
}

static void start_line(const struct dump *dump, struct lane *lane, uint8_t type)
{
    if (dump->verify && lane->started) {
        text_put(&lane->out, lead_in(lane->last, type));
    } else if (dump->verify) {
        lane->first_type = type;
        lane->lacks_lead_in = true;
    }
    lane->started = true;
    lane->last = type == FDR_FUNCTION                          ? FUNCTION
                 : type == FDR_NEW_CPU || type == FDR_TSC_WRAP ? CLOCK
                                                               : OTHER;
}

/* Returns the end of the function records at `at`. */
static const uint8_t *add_functions(const struct dump *dump, struct lane *lane, const uint8_t *at,
                                    const uint8_t *end)
{
    static const struct {
        char text[DIGITS_ROOM];
        size_t size;
    } starts[] = {{"<Function Enter: #", 18},
                  {"<Function Exit: #", 17},
                  {"<Function Tail Exit: #", 22},
                  {"<Function Enter With Arg: #", 27}};
    const struct fdr_function *record = (const void *)at,
                              *last = record + (size_t)(end - at) / sizeof *record;
    struct fdr_record first = {0};
    if (record == last || !fdr_decode_function(*record, &first))
        return at;
    start_line(dump, lane, FDR_FUNCTION);
    size_t dash = dump->verify ? strlen("-  ") : 0;
    char *to = text_room(&lane->out, (size_t)(last - record + 1) * LINE_ROOM);
    for (; record < last; record++) {
        struct fdr_record function = {0}; /* From tick 0, its time is its delta. */
        if (!fdr_decode_function(*record, &function))
            break;
        to = (char *)memcpy(to, starts[function.kind].text, DIGITS_ROOM) +
             starts[function.kind].size;
        to = PUT(put_number(to, function.id), " delta = +");
        to = put_number(to, function.ticks);
        PUT(to, ">\n-  ");
        to += strlen(">\n") + dash;
    }
    text_end_at(&lane->out, to - dash);
    return (const uint8_t *)record;
}

static void add_event(struct text *out, const struct dump *dump, const struct fdr_record *record,
                      const uint8_t *bytes)
{
    const struct fdr_event *event = (const void *)bytes;
    if (record->type == FDR_TYPED_EVENT)
        text_format(out, "<Typed Event: delta = +%d, type = %u", event->delta, event->event_type);
    else if (dump->file->dialect.version >= 5)
        text_format(out, "<Custom Event: delta = +%d", event->delta);
    else
        text_format(out, "<Custom Event: tsc = %" PRIu64 ", cpu = %u", record->event_ticks,
                    dump->file->dialect.version >= 3 ? bytes[13] | bytes[14] << 8 : 0);
    text_format(out, ", size = %" PRIu32 ", data = '", record->payload_size);
    text_printable(out, (struct bytes){(const char *)record->payload, record->payload_size});
    text_put(out, "'>\n");
}

static void add_run(const struct dump *dump, struct lane *lane, const struct fdr_run *run)
{
    struct text *out = &lane->out;
    struct fdr_view view = fdr_window_at(&lane->window, run->offset, run->size + 1ULL);
    const uint8_t *at = view.bytes, *end = at + (view.size < run->size ? view.size : run->size);
    struct fdr_record record = {0};
    struct fdr_dialect plain = {.version = dump->file->dialect.version}; /* As llvm-xray sees it. */
    for (size_t size; (at = add_functions(dump, lane, at, end)) < end; at += size) {
        size = fdr_decode(plain, at, (size_t)(end - at), &record);
        if (!size || size > (size_t)(end - at))
            return;
        start_line(dump, lane, record.type);
        if (record.type == FDR_NEW_CPU)
            text_format(out, "<CPU: id = %u, tsc = %" PRIu64 ">\n", record.cpu, record.ticks);
        else if (record.type == FDR_TSC_WRAP)
            text_format(out, "<TSC Wrap: base = %" PRIu64 ">\n", record.ticks);
        else if (record.type == FDR_CALL_ARGUMENT)
            text_format(out, "<Call Argument: data = %" PRIu64 " (hex = 0x%" PRIx64 ")>\n",
                        record.value, record.value);
        else
            add_event(out, dump, &record, at);
    }
    if (dump->file->dialect.version == 1 && view.size > run->size && *end == FDR_END_OF_BUFFER) {
        start_line(dump, lane, FDR_END_OF_BUFFER);
        text_put(out, "<End of Buffer>\n");
    }
}

static void add_preamble(const struct dump *dump, struct lane *lane, uint64_t offset)
{
    struct text *out = &lane->out;
    struct fdr_buffer_head head = {0};
    size_t skipped = dump->file->dialect.version == 1 ? sizeof head.extents : 0;
    char *start = (char *)&head + skipped;
    size_t size = sizeof head - skipped;
    struct fdr_view view = fdr_window_at(&lane->window, offset, size);
    memcpy(start, view.bytes, view.size < size ? view.size : size);
    if (head.extents.type && !dump->verify)
        text_format(out, "<Buffer: size = %" PRIu64 " bytes>\n", head.extents.value);
    if (head.thread.type != FDR_NEW_BUFFER)
        return;
    text_format(out, "%s<Thread ID: %d>\n<Wall Time: seconds = %" PRIu64 ".%06" PRIu32 ">\n",
                dump->verify ? "\n[New Block]\nPreamble: \n" : "", head.thread.id,
                head.wall_time.seconds, head.wall_time.microseconds);
    if (head.process.type == FDR_PID)
        text_format(out, "<PID: %d>\n", head.process.id);
    lane->started = true;
    lane->last = PREAMBLE;
}

static void format_job(void *context, size_t job, size_t lane_number)
{
    struct dump *dump = context;
    struct lane *lane = &dump->lanes[lane_number];
    lane->window.fd = dump->file->fd;
    lane->started = lane->lacks_lead_in = false;
    for (size_t i = dump->job_starts[job]; i < dump->job_starts[job + 1]; i++) {
        if (dump->pieces[i].run)
            add_run(dump, lane, dump->pieces[i].run);
        else
            add_preamble(dump, lane, dump->pieces[i].offset);
    }
    destination_pack(dump->destination, &lane->out);
}

static void write_job(void *context, size_t job, size_t lane_number)
{
    (void)job;
    struct dump *dump = context;
    struct lane *lane = &dump->lanes[lane_number];
    if (lane->lacks_lead_in) {
        struct text text = {0};
        text_put(&text, lead_in(dump->last, lane->first_type));
        destination_write(dump->destination, &text);
        text_free(&text);
    }
    dump->last = lane->started ? lane->last : dump->last;
    destination_write_packed(dump->destination, &lane->out);
}

static int by_offset(const void *left, const void *right)
{
    return ORDER(((const struct piece *)left)->offset, ((const struct piece *)right)->offset);
}

/* Returns the number of jobs. */
static size_t plan_jobs(struct dump *dump)
{
    const struct fdr_log *file = dump->file;
    size_t count = 0, starts = 0, size = PIECE_SIZE;
    dump->pieces = array_new(file->buffer_count + file->run_count, sizeof *dump->pieces);
    for (size_t i = 0; i < file->buffer_count; i++)
        dump->pieces[count++] = (struct piece){file->buffers[i], NULL};
    for (size_t i = 0; i < file->run_count; i++)
        dump->pieces[count++] = (struct piece){file->runs[i].offset, &file->runs[i]};
    qsort(dump->pieces, count, sizeof *dump->pieces, by_offset);
    for (size_t i = 0; i < count; i++) {
        if (size >= PIECE_SIZE) {
            ARRAY_ADD(dump->job_starts, starts) = i;
            size = 0;
        }
        size += dump->pieces[i].run ? dump->pieces[i].run->size : sizeof(struct fdr_preamble);
    }
    ARRAY_ADD(dump->job_starts, starts) = count;
    return starts - 1;
}

int dump_command(int argc, char **argv)
{
    struct trace_request request = {.clock = TRACE_TICKS, .ids_suffice = true};
    struct dump dump = {0};
    const char *output = NULL;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here, not to standard output"},
        {"verify", NULL, flag_switch, &dump.verify,
         "Group the records, and fail if the log is damaged or cut"},
        {0},
    };
    flags_parse(argc, argv, &usage, (const struct flag *[]){flags, NULL}, &request.logs);
    if (request.logs.count > 1)
        fail(EXIT_USAGE, "name one log: %s", usage.synopsis);
    trace_request_complete(&request);
    dump.destination = destination_open(output, &request);
    struct trace *trace = trace_open(&request);
    if (!trace)
        return EXIT_FAILURE;
    dump.file = trace_file(trace, 0);
    if (dump.file->is_rewritten)
        fail(EXIT_FAILURE, "%s is not an FDR log; `luge convert -f yaml` lists its records",
             request.logs.items[0]);
    parallel_run(&(struct jobs){plan_jobs(&dump), format_job, write_job, &dump, "working"});
    destination_close(dump.destination);
    bool sound = !dump.file->fault_count && !dump.file->is_cut_short;
    for (size_t i = 0; i < PARALLEL_LANES; i++) {
        fdr_window_free(&dump.lanes[i].window);
        text_free(&dump.lanes[i].out);
    }
    free(dump.pieces);
    free(dump.job_starts);
    trace_close(trace);
    return sound || !dump.verify ? EXIT_SUCCESS : EXIT_FAILURE;
}
