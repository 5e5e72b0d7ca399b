#include "fdr/base/clock.h"
#include "fdr/pool/naming.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/trace/calls/cuts.h"
#include "tools/trace/calls/weights.h"
#include "tools/trace/functions/catalog.h"
#include "tools/trace/functions/display_names.h"
#include "tools/trace/functions/registry.h"
#include "tools/trace/input.h"
#include "tools/trace/place.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

enum { PID_STRIDE = 10000000 }; /* Above any pid of Linux. */
enum { PARTS_PER_FIT = 32 };

const char *find_waits_claim(const char *options)
{
    /* A blank inside a value is quoted, so it cannot stand right before the word. */
    const char *at = options;
    while ((at = strstr(at, WAITS_CLAIM)) && at > options && at[-1] != ' ')
        at++;
    return at;
}

static bool measures_waits(const struct fdr_log *file)
{
    const char *block = fdr_find_block(file, FDR_BLOCK_OPTIONS);
    return block && find_waits_claim(block + sizeof(struct fdr_options_block));
}

static void read_layouts(struct trace *trace, const struct log *log)
{
    for (size_t i = 0; i < log->file.block_count; i++) {
        const struct fdr_block *block = &log->file.blocks[i];
        if (block->type == FDR_BLOCK_LAYOUT &&
            !layouts_add(&trace->layouts,
                         (struct bytes){(const char *)block->payload, block->size}))
            warn(trace, log, "a layout of values is damaged; those values are left out");
    }
}

static void prepare_log(struct trace *trace, struct log *log)
{
    catalog_read(log->catalog = array_new(1, sizeof *log->catalog), &log->file);
    divide_log(log);
    weigh_log(log);
    log->has_waits = trace->source->request.clock != TRACE_TICKS && measures_waits(&log->file);
    read_layouts(trace, log);
}

static bool load_logs(struct trace *trace)
{
    struct trace_source *source = trace->source;
    const struct words *paths = &source->request.logs;
    struct rlimit files;
    if (paths->count > 1 && !getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    source->logs = array_new(paths->count, sizeof *source->logs);
    for (size_t i = 0; i < paths->count; i++) {
        /* A process that is killed while it creates its ring leaves such a file. */
        bool is_one_of_several = source->log_count || i + 1 < paths->count;
        if (is_one_of_several && input_is_blank(paths->items[i])) {
            warn(trace, NULL, "%s: passed over, since nothing was written to it", paths->items[i]);
            continue;
        }
        struct log *log = &source->logs[source->log_count++];
        if (!load_log(log, paths->items[i]))
            return false;
        if (log > source->logs)
            fdr_share_names(&log->file, &log[-1].file);
        prepare_log(trace, log);
    }
    return true;
}

static void pair_calls(struct trace *trace)
{
    struct trace_source *source = trace->source;
    for (struct log *log = source->logs; log < source->logs + source->log_count; log++) {
        survey_log(trace, log);
        stitch_log(source, log);
    }
}

/* Processes of different logs stay apart, as other hosts use the same pids. So does each process of
 * another pid namespace. */
struct shown_pids {
    struct table by_process, takers; /* The second has, by pid, how many processes had it. */
    struct table nested;             /* Images of the log at hand. */
    uint32_t spare;
};

static int32_t shown_pid(struct shown_pids *pids, struct fdr_thread_id id)
{
    enum { RAISES_MAX = 200 };
    uint32_t pid = (uint32_t)id.pid;
    uint64_t process = (uint64_t)(table_get(&pids->nested, id.image) ? id.image : 0) << 32 | pid;
    uint32_t known = table_get(&pids->by_process, process);
    if (known)
        return (int32_t)(known - 1);
    uint32_t raises = table_get(&pids->takers, pid);
    uint32_t shown =
        raises < RAISES_MAX ? pid + raises * PID_STRIDE : RAISES_MAX * PID_STRIDE + pids->spare++;
    table_set(&pids->takers, pid, raises + 1);
    table_set(&pids->by_process, process, shown + 1);
    return (int32_t)shown;
}

static void start_log_pids(struct shown_pids *pids, const struct fdr_log *file)
{
    table_free(&pids->by_process);
    table_free(&pids->nested);
    *pids = (struct shown_pids){.takers = pids->takers, .spare = pids->spare};
    for (size_t i = 0; file && i < file->block_count; i++)
        if (file->blocks[i].type == FDR_BLOCK_NESTED)
            table_set(&pids->nested, *(const uint32_t *)file->blocks[i].payload, 1);
}

static void list_threads(struct trace *trace)
{
    struct trace_source *source = trace->source;
    struct shown_pids pids = {0};
    size_t most = 0;
    for (size_t i = 0; i < source->log_count; i++)
        most += source->logs[i].thread_count;
    trace->threads = array_new(most, sizeof *trace->threads);
    for (uint32_t i = 0; i < source->log_count; i++) {
        struct log *log = &source->logs[i];
        start_log_pids(&pids, &log->file);
        for (struct log_thread *thread = log->threads; thread < log->threads + log->thread_count;
             thread++) {
            struct thread *shown = &trace->threads[trace->thread_count];
            *shown = (struct thread){catalog_thread_name(log->catalog, thread->id.serial),
                                     catalog_process_name(log->catalog, thread->id.image),
                                     shown_pid(&pids, thread->id),
                                     thread->id.tid,
                                     thread->span.start + log->to_trace_time,
                                     thread->span.end + log->to_trace_time,
                                     .log = i,
                                     .serial = thread->id.serial,
                                     .has_waits = thread_has_waits(thread)};
            if (log->file.dialect.is_luge)
                shown->kind = fdr_track_kind(thread->id.tid);
            if (!thread->span.end || !thread_is_wanted(&source->request, shown))
                continue;
            thread->shown = shown;
            trace->thread_count++;
            trace->has_waits |= shown->has_waits;
            shown->call_count = thread->orphan_count;
            for (size_t slice = 0; slice < thread->slice_count; slice++)
                shown->call_count += thread->slices[slice].call_count;
            trace->call_count += shown->call_count;
        }
    }
    start_log_pids(&pids, NULL);
    table_free(&pids.takers);
    if (source->request.processes.count && !trace->thread_count)
        warn(trace, NULL, "--process leaves no thread; `luge info` lists the processes");
    else if (source->request.threads.count && !trace->thread_count)
        warn(trace, NULL, "--thread matches no thread; give a tid, or a glob over thread names");
}

static void add_trigger(struct trace *trace, struct log *log, const struct fdr_trigger_block *block)
{
    for (const struct log_thread *thread = log->threads; thread < log->threads + log->thread_count;
         thread++)
        if (thread->shown && thread->id.serial == block->thread_serial)
            ARRAY_ADD(trace->triggers, trace->trigger_count) = (struct trigger){
                thread->shown, register_function(trace, log, block->image, block->id),
                clamp_to(log->span, time_of(log->scale, block->start_ticks)) + log->to_trace_time,
                clamp_to(log->span, time_of(log->scale, block->end_ticks)) + log->to_trace_time};
}

static void read_trigger(struct trace *trace, struct log *log)
{
    const struct fdr_trigger_block *block = fdr_find_block(&log->file, FDR_BLOCK_TRIGGER);
    if (block)
        add_trigger(trace, log, block);
}

static bool read_trace(struct trace *trace)
{
    struct trace_source *source = trace->source;
    if (!load_logs(trace) || !registry_open(trace))
        return false;
    trace->log_count = source->log_count;
    set_clocks(trace);
    pair_calls(trace);
    place_logs(trace);
    /* Self times count only what lies in the window, whose place was not known until now. */
    if (source->request.from.given || source->request.to.given) {
        if (!set_window(trace))
            return false;
        pair_calls(trace);
    }
    list_threads(trace);
    read_budgets(trace);
    for (struct log *log = source->logs; log < source->logs + source->log_count; log++) {
        read_trigger(trace, log);
        note_losses(trace, log);
    }
    if (source->request.clock != TRACE_TICKS)
        choose_names(trace, &source->request);
    note_inexact_functions(trace);
    return cuts_prepare(trace);
}

struct trace *trace_open(const struct trace_request *request)
{
    struct trace *trace = array_new(1, sizeof *trace);
    trace->source = array_new(1, sizeof *trace->source);
    trace->source->request = *request;
    if (read_trace(trace))
        return trace;
    trace_close(trace);
    return NULL;
}

static void close_log(struct log *log)
{
    for (size_t i = 0; i < log->slice_count; i++)
        free(log->slices[i].kept);
    edge_store_free(&log->edges);
    for (size_t i = 0; i < log->thread_count; i++)
        free(log->threads[i].orphans);
    free_weights(log);
    free(log->anchors);
    free(log->slices);
    free(log->threads);
    if (log->catalog)
        catalog_free(log->catalog);
    free(log->catalog);
    table_free(&log->functions);
    fdr_close(&log->file);
}

static void free_warnings(struct trace *trace)
{
    while (trace->warning_count)
        free(trace->warnings[--trace->warning_count]);
}

struct trace *trace_open_for_parts(const char *name)
{
    struct trace *trace = array_new(1, sizeof *trace);
    struct trace_source *source = trace->source = array_new(1, sizeof *source);
    source->request.quiet = source->comes_in_parts = true;
    source->logs = array_new(source->log_count = trace->log_count = 1, sizeof *source->logs);
    *source->logs = (struct log){.path = name, .file.fd = -1};
    registry_open(trace);
    progress_forbid();
    return trace;
}

/* The others come with each part that needs them. */
static bool is_for_all_parts(const struct fdr_block *block)
{
    if (block->type == FDR_BLOCK_PROCESS)
        return ((const struct fdr_process_block *)block->payload)->image < POOL_NAMING_LIMIT;
    return block->type != FDR_BLOCK_CLOCK && block->type != FDR_BLOCK_ANCHOR &&
           block->type != FDR_BLOCK_THREAD && block->type != FDR_BLOCK_NESTED &&
           block->type != FDR_BLOCK_NO_WAITS && block->type != FDR_BLOCK_SUMMARY;
}

static void inherit_blocks(struct fdr_log *next, struct fdr_log *earlier)
{
    struct fdr_block *blocks = array_new(earlier->block_count + next->block_count, sizeof *blocks);
    size_t count = 0;
    for (size_t i = 0; i < earlier->block_count; i++) {
        if (is_for_all_parts(&earlier->blocks[i])) {
            blocks[count++] = earlier->blocks[i];
            earlier->blocks[i].payload = NULL;
        }
    }
    for (size_t i = 0; i < next->block_count; i++)
        blocks[count++] = next->blocks[i];
    free(next->blocks);
    next->blocks = blocks;
    next->block_count = count;
}

/* Fitting them takes longer than all the rest. So it is done only now and then, or for a part that
 * has much more to tell than the one that they come from. */
static void inherit_weights(struct trace_source *source, struct log *next, struct log *earlier)
{
    if (earlier->gap_weights && ++source->parts_since_fit < PARTS_PER_FIT &&
        next->file.size < 2 * source->fitted_size) {
        next->gap_weights = earlier->gap_weights;
        earlier->gap_weights = NULL;
    } else {
        source->parts_since_fit = 0;
        source->fitted_size = next->file.size;
    }
}

void trace_next_part(struct trace *trace, int fd)
{
    struct log *log = trace->source->logs, earlier = *log;
    size_t named = trace->function_count;
    *log = (struct log){.path = earlier.path};
    const char *failure = fdr_open(&log->file, fd);
    if (failure)
        fail(EXIT_FAILURE, "cannot read the calls of %s: %s", log->path, failure);
    inherit_blocks(&log->file, &earlier.file);
    inherit_weights(trace->source, log, &earlier);
    close_log(&earlier);
    free_warnings(trace);
    free(trace->threads);
    trace->losses = (struct losses){0};
    trace->thread_count = trace->call_count = trace->duration = 0;

    log->summary = fdr_find_block(&log->file, FDR_BLOCK_SUMMARY);
    log->clock = fdr_find_block(&log->file, FDR_BLOCK_CLOCK);
    prepare_log(trace, log);
    set_clocks(trace);
    pair_calls(trace);
    /* The trace's time, and the budget's shares of it, reach over all the parts. */
    if (earlier.span.end)
        log->span =
            (struct span){MIN(earlier.span.start, log->span.end ? log->span.start : UINT64_MAX),
                          MAX(earlier.span.end, log->span.end)};
    place_logs(trace);
    list_threads(trace);
    read_budgets(trace);
    log->unmatched_exits += earlier.unmatched_exits;
    note_losses(trace, log);
    if (trace->function_count > named) {
        free_names(trace);
        choose_names(trace, &trace->source->request);
    }
    note_inexact_functions(trace);
}

void trace_close(struct trace *trace)
{
    struct trace_source *source = trace->source;
    free_names(trace);
    registry_close(trace);
    cuts_free(source->cuts);
    for (size_t i = 0; i < source->log_count; i++)
        close_log(&source->logs[i]);
    free_warnings(trace);
    free(trace->warnings);
    free(trace->functions);
    free(trace->threads);
    free(trace->triggers);
    free(trace->switches);
    layouts_free(&trace->layouts);
    free(source->logs);
    free(source);
    free(trace);
}
