/* luge info */
#include "tools/base/array.h"
#include "tools/base/human.h"
#include "tools/commands.h"
#include "tools/names/symbols.h"
#include "tools/output/destination.h"
#include "tools/trace/records.h"
#include "tools/trace/wall_clock.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LABEL_WIDTH = 10, THREADS_LISTED = 20 };

static const struct usage usage = {
    "luge info [LOG...] [OPTIONS]",
    "Prints each log's command, host, date, options, modules, threads and losses.",
    "  luge info luge.xray\n",
};

/* An empty label goes on with the one before. */
static void start_line(struct text *out, const char *label)
{
    text_format(out, "\n%-*s", LABEL_WIDTH, label);
}

static void put_line(struct text *out, const char *label, const char *value)
{
    start_line(out, label);
    text_printable(out, bytes_of(value));
}

static void put_count(struct text *out, uint64_t count, const char *one, const char *many)
{
    text_human(out, human_count, count, 0);
    text_format(out, " %s", count == 1 ? one : many);
}

static void put_format(struct text *out, const struct fdr_log *file)
{
    start_line(out, "format");
    if (file->was_ring)
        text_put(out, "a ring of Luge's that was not saved");
    else if (file->dialect.is_luge)
        text_format(out, "Luge %" PRIu32 ", %s checksums", file->header.luge_version,
                    file->has_checksums ? "with" : "without");
    else
        text_format(out, "XRay %s mode, version %u",
                    file->header.type == FDR_TYPE_BASIC ? "basic" : "FDR", file->header.version);
}

/* Quoted as a shell needs it. */
static void put_word(struct text *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    text_put(out, quote);
    for (const char *end; (end = strchr(word, '\'')); word = end + 1) {
        text_printable(out, (struct bytes){word, (size_t)(end - word)});
        text_put(out, "'\\''");
    }
    text_printable(out, bytes_of(word));
    text_put(out, quote);
}

static void put_run(struct text *out, const struct fdr_log *file)
{
    const struct fdr_block *block = file->blocks, *last = block + file->block_count;
    while (block < last && block->type != FDR_BLOCK_RUN)
        block++;
    if (block == last) {
        put_line(out, "command", "not in the log");
        put_line(out, "host", "not in the log");
        return;
    }
    const char *host = (const char *)block->payload, *first = host + strlen(host) + 1;
    put_line(out, "command", first < host + block->size ? "" : "not in the log");
    for (const char *word = first; word < host + block->size; word += strlen(word) + 1) {
        text_put(out, word > first ? " " : "");
        put_word(out, word);
    }
    put_line(out, "host", host);
}

static void put_times(struct text *out, const struct trace *trace)
{
    start_line(out, "date");
    text_wall_clock(out, trace->epoch_ns);
    text_time_zone(out, trace->epoch_ns);
    if (!fdr_find_block(trace_file(trace, 0), FDR_BLOCK_CLOCK))
        text_put(out, ", guessed from when the file was written");
    start_line(out, "length");
    text_human(out, human_duration, trace->duration, 0);
    if (fdr_find_block(trace_file(trace, 0), FDR_BLOCK_DEATH))
        text_put(out, ", until the program died");
    start_line(out, "calls");
    text_human(out, human_count, trace->call_count, 0);
    text_put(out, " of ");
    put_count(out, trace->function_count, "function", "functions");
    for (const struct trigger *trigger = trace->triggers;
         trigger < trace->triggers + trace->trigger_count; trigger++) {
        put_line(out, "trigger", trace->functions[trigger->function].name);
        text_put(out, " took ");
        text_human(out, human_duration, trigger->end - trigger->start, 0);
        text_format(out, " on %s %" PRId32, thread_word(trigger->thread), trigger->thread->tid);
    }
}

static void put_modules(struct text *out, const struct fdr_log *file)
{
    struct table seen = {0};
    for (const struct fdr_block *block = file->blocks; block < file->blocks + file->block_count;
         block++) {
        const struct fdr_names_block *head = (const void *)block->payload;
        if (block->type != FDR_BLOCK_NAMES || table_get(&seen, head->key))
            continue;
        struct symbols *symbols = symbols_of_block(block);
        const struct module *module = &symbols->module;
        put_line(out, seen.count ? "" : "modules", module->path);
        text_put(out, ": ");
        put_count(out, head->function_count, "function", "functions");
        text_put(out, module->build_id_size ? ", build id " : "");
        for (size_t i = 0; i < module->build_id_size; i++)
            text_format(out, "%02x", module->build_id[i]);
        table_set(&seen, head->key, 1);
        symbols_free(symbols);
    }
    if (!seen.count)
        put_line(out, "modules", "not in the log");
    table_free(&seen);
}

static int busiest_first(const void *left, const void *right, void *all)
{
    const struct thread *threads = all;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = ORDER(threads[b].call_count, threads[a].call_count);
    return order ? order : ORDER(a, b);
}

static void put_named(struct text *out, const char *what, int32_t id, const char *name)
{
    text_format(out, "%s %" PRId32 "%s", what, id, *name ? " " : "");
    text_printable(out, bytes_of(name));
}

static void put_threads(struct text *out, const struct trace *trace, bool all)
{
    struct table pids = {0};
    size_t counts[FDR_TRACK_LANE + 1] = {0};
    for (size_t i = 0; i < trace->thread_count; i++) {
        table_set(&pids, (uint32_t)trace->threads[i].pid, 1);
        counts[trace->threads[i].kind]++;
    }
    start_line(out, "threads");
    text_human(out, human_count, counts[FDR_TRACK_THREAD], 0);
    text_put(out, " in ");
    put_count(out, pids.count, "process", "processes");
    table_free(&pids);
    if (counts[FDR_TRACK_FIBER]) {
        text_put(out, ", and ");
        put_count(out, counts[FDR_TRACK_FIBER], "fiber", "fibers");
    }

    uint32_t *order = numbers_below(trace->thread_count);
    qsort_r(order, trace->thread_count, sizeof *order, busiest_first, trace->threads);
    for (size_t i = 0; i < trace->thread_count && (all || i < THREADS_LISTED); i++) {
        const struct thread *thread = &trace->threads[order[i]];
        start_line(out, "");
        put_named(out, thread_word(thread), thread->tid, thread->name);
        put_named(out, ", process", thread->pid, thread->process_name);
        text_put(out, ": ");
        put_count(out, thread->call_count, "call", "calls");
    }
    if (!all && trace->thread_count > THREADS_LISTED)
        put_line(out, "", "... and others with no more calls; --all lists them");
    free(order);
}

static void put_log(struct text *out, const struct trace *trace, const char *path, bool all)
{
    const struct fdr_log *file = trace_file(trace, 0);
    const char *options = fdr_find_block(file, FDR_BLOCK_OPTIONS);
    options = options ? options + sizeof(struct fdr_options_block) : "not in the log";
    text_format(out, "%-*s", LABEL_WIDTH, "log");
    text_printable(out, bytes_of(path));
    put_format(out, file);
    put_run(out, file);
    put_line(out, "options", *options ? options : "none");
    put_times(out, trace);
    put_modules(out, file);
    put_threads(out, trace, all);
    for (size_t i = 0; i < trace->warning_count; i++) {
        const char *warning = trace->warnings[i];
        bool names_log = starts_with(warning, path) && warning[strlen(path)] == ':';
        put_line(out, i ? "" : "losses",
                 names_log ? warning + strlen(path) + strlen(": ") : warning);
    }
    if (!trace->warning_count)
        put_line(out, "losses", "none");
    text_put(out, "\n");
}

int info_command(int argc, char **argv)
{
    struct trace_request logs = {0};
    const char *output = NULL;
    bool all = false;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here; default: standard output"},
        {"all", NULL, flag_switch, &all, "List every thread, not only the 20 busiest"},
        {0},
    };
    flags_parse(argc, argv, &usage, (const struct flag *[]){flags, NULL}, &logs.logs);
    trace_request_complete(&logs);
    struct destination *destination = destination_open(output, &logs);
    struct text out = {0};
    size_t shown = 0;
    for (size_t i = 0; i < logs.logs.count; i++) {
        struct trace_request request = {
            .logs = {&logs.logs.items[i], 1}, .quiet = true, .ids_suffice = true};
        struct trace *trace = trace_open(&request);
        if (!trace)
            continue;
        text_put(&out, shown++ ? "\n" : "");
        put_log(&out, trace, logs.logs.items[i], all);
        destination_write(destination, &out);
        trace_close(trace);
    }
    text_free(&out);
    if (shown)
        destination_close(destination);
    return shown == logs.logs.count ? EXIT_SUCCESS : EXIT_FAILURE;
}
