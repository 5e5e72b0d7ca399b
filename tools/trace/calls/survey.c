/* The first reading of a log. */
#include "tools/base/array.h"
#include "tools/base/parallel.h"
#include "tools/trace/calls/match.h"
#include "tools/trace/calls/weights.h"
#include "tools/trace/functions/catalog.h"
#include "tools/trace/functions/registry.h"

#include <stdlib.h>
#include <sys/param.h>

/* Small slices stay in the cache; large ones leave fewer edges. The fuzzer wants tiny ones. */
#ifndef SLICE_SIZE_MIN
#define SLICE_SIZE_MIN (48 << 10)
#endif
enum { SLICE_SIZE_MAX = 1 << 20, SLICES_WANTED = 8192 };
enum { RECENT_IDS = 4096 };

struct lane {
    struct match match;
    uint64_t recent[RECENT_IDS]; /* Function keys that this lane has already delivered. */
    uint32_t *new_ids;
    size_t new_id_count;
    uint64_t cut_payloads;
};

struct survey {
    struct trace *trace;
    struct log *log;
    struct lane lanes[PARALLEL_LANES];
};

void divide_log(struct log *log)
{
    uint64_t wanted = MIN(MAX(log->file.size / SLICES_WANTED, SLICE_SIZE_MIN), SLICE_SIZE_MAX);
    uint64_t size = 0;
    for (size_t i = 0; i < log->file.run_count; i++) {
        struct fdr_run *run = &log->file.runs[i];
        bool new_thread = !i || memcmp(&run->thread, &run[-1].thread, sizeof run->thread) != 0;
        if (new_thread)
            ARRAY_ADD(log->threads, log->thread_count) = (struct log_thread){
                .log = log,
                .id = run->thread,
                .naming_image = catalog_naming_image(log->catalog, run->thread.image)};
        if (new_thread || size >= wanted) {
            ARRAY_ADD(log->slices, log->slice_count) = (struct slice){.runs = run};
            log->threads[log->thread_count - 1].slice_count++;
            size = 0;
        }
        log->slices[log->slice_count - 1].run_count++;
        size += run->size;
    }
    struct slice *slice = log->slices;
    for (size_t i = 0; i < log->thread_count; i++) {
        log->threads[i].slices = slice;
        for (size_t left = log->threads[i].slice_count; left--;)
            slice++->thread = &log->threads[i];
    }
}

static inline void see_id(struct lane *lane, uint32_t image, uint32_t id)
{
    uint64_t *recent = &lane->recent[id % RECENT_IDS];
    if (*recent != function_key(image, id)) {
        *recent = function_key(image, id);
        ARRAY_ADD(lane->new_ids, lane->new_id_count) = id;
    }
}

static void survey_slice(void *context, size_t job, size_t lane_number)
{
    struct survey *survey = context;
    struct lane *lane = &survey->lanes[lane_number];
    struct slice *slice = &survey->log->slices[job];
    const struct match *match = &lane->match;
    match_to_survey(&lane->match, slice, survey->trace->source->step);

    uint32_t image = slice->thread->naming_image;
    lane->new_id_count = lane->cut_payloads = 0;
    for (size_t i = 0; i < match->batch.call_count; i++)
        see_id(lane, image, match->batch.calls[i].function);
    for (size_t i = 0; i < match->batch.note_count; i++)
        lane->cut_payloads += match->batch.notes[i].cut_from != 0;
    for (size_t i = 0; i < match->edge_count; i++)
        see_id(lane, image, match->edges[i].id);
}

/* Moves them out of the match's memory. */
static void keep_payloads(struct log *log, struct call_extra *extra)
{
    const struct payload *payload = extra->first_payload;
    for (extra->first_payload = extra->last_payload = NULL; payload; payload = payload->next) {
        size_t size = payload->data.size;
        struct payload *copy =
            edge_store_take(&log->edges, sizeof *copy + roundup(size, _Alignof(struct payload)));
        *copy = (struct payload){
            NULL, {memcpy(copy + 1, payload->data.start, size), size}, payload->kind};
        add_payloads(extra, copy, copy);
    }
}

static void keep_edges(struct log *log, struct slice *slice, const struct match *match)
{
    size_t size = match->edge_count * sizeof *slice->edges;
    if (!slice->edges || match->edge_count > slice->edge_count)
        slice->edges = edge_store_take(&log->edges, size);
    slice->edge_count = (uint32_t)match->edge_count;
    if (size)
        memcpy(slice->edges, match->edges, size);
    size = match->share_count * sizeof *slice->shares;
    slice->share_count = (uint32_t)match->share_count;
    if (size)
        slice->shares = memcpy(edge_store_take(&log->edges, size), match->shares, size);
    for (size_t i = 0; i < slice->share_count; i++)
        keep_payloads(log, &slice->shares[i].extra);
    done_with_edges(slice);
}

static void add_called_function(struct trace *trace, const struct log_thread *thread, uint32_t id)
{
    uint32_t function = register_function(trace, thread->log, thread->naming_image, id);
    trace->functions[function].is_untimed |= thread->weights && may_be_untimed(thread->weights, id);
}

static void take_findings(void *context, size_t job, size_t lane_number)
{
    struct survey *survey = context;
    const struct lane *lane = &survey->lanes[lane_number];
    struct log *log = survey->log;
    for (size_t i = 0; i < lane->new_id_count; i++)
        add_called_function(survey->trace, log->slices[job].thread, lane->new_ids[i]);
    for (size_t i = 0; i < lane->match.fault_count; i++)
        fdr_add_fault(&log->file, lane->match.faults[i]);
    log->cut_payloads += lane->cut_payloads;
    keep_edges(log, &log->slices[job], &lane->match);
}

void survey_log(struct trace *trace, struct log *log)
{
    struct survey *survey = array_new(1, sizeof *survey);
    survey->trace = trace;
    survey->log = log;
    log->cut_payloads = 0;
    log->ends_at_jumps = trace->source->request.clock == TRACE_TICKS;
    parallel_run(&(struct jobs){log->slice_count, survey_slice, take_findings, survey, "reading"});
    for (size_t i = 0; i < PARALLEL_LANES; i++) {
        match_free(&survey->lanes[i].match);
        free(survey->lanes[i].new_ids);
    }
    free(survey);
}
