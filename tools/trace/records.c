#include "tools/trace/records.h"

#include "fdr/read/window.h"
#include "tools/base/array.h"
#include "tools/base/progress.h"
#include "tools/trace/source.h"

#include <stdlib.h>
#include <sys/param.h>

enum { RECORDS_AT_ONCE = 1024, WINDOWS_SIZE = 16 << 20, STRIDE_MIN = 256, STRIDE_MAX = 64 << 10 };

/* Reads one thread, one record ahead: `next` is decoded but has not been handed on. */
struct reader {
    const struct log_thread *thread;
    const struct slice *slice;
    const struct fdr_run *run;
    uint64_t offset;
    struct fdr_window window;
    struct fdr_record record;
    struct record next;
    uint32_t entries; /* Seen in this slice. */
    struct open_call {
        uint32_t id;
        bool kept;
    } *open; /* Only where there are cuts. */
    size_t open_count;
};

struct merger {
    const struct trace_source *source;
    struct reader **heap;
    size_t count;
    struct record items[RECORDS_AT_ONCE];
    struct text extra;
    uint64_t bytes_read;
};

const struct fdr_log *trace_file(const struct trace *trace, size_t log)
{
    return &trace->source->logs[log].file;
}

bool trace_hides_callees(const struct trace *trace)
{
    const struct trace_request *request = &trace->source->request;
    return request->only.count || request->skip.count || request->drop.count || request->depth ||
           request->min_duration;
}

bool trace_is_one_whole_log(const struct trace *trace)
{
    const struct trace_source *source = trace->source;
    return source->log_count == 1 && !source->cuts && !source->request.threads.count &&
           !source->request.processes.count;
}

uint32_t records_function(const struct records *records, uint32_t id)
{
    return function_of(records->in_log, id);
}

static void enter_run(struct reader *reader, const struct fdr_run *run)
{
    reader->run = run;
    reader->offset = run->offset;
    reader->record.ticks = run->ticks;
    reader->record.cpu = run->cpu;
}

/* Decodes the thread's next record of any type. */
static bool step(struct merger *merger, struct reader *reader)
{
    /* To llvm-xray, Luge's marks and notes are plain events and clock settings. */
    const struct fdr_dialect plain = {.version = reader->thread->log->file.dialect.version};
    for (;;) {
        uint64_t end = reader->run->offset + reader->run->size;
        size_t size =
            fdr_window_decode(&reader->window, plain, reader->offset, end, &reader->record);
        if (size && size <= end - reader->offset) {
            reader->offset += size;
            return true;
        }
        if (reader->run + 1 == reader->slice->runs + reader->slice->run_count) {
            if (reader->slice + 1 == reader->thread->slices + reader->thread->slice_count)
                return false;
            reader->slice++;
            reader->entries = 0;
        }
        merger->bytes_read += reader->run->size;
        enter_run(reader, reader->run + 1);
    }
}

static bool is_kept(struct reader *reader, uint64_t ticks)
{
    const struct log *log = reader->thread->log;
    const struct record *record = &reader->next;
    if (record->kind == FDR_ENTER || record->kind == FDR_ENTER_WITH_ARGUMENT) {
        uint32_t entry = reader->entries++;
        bool kept =
            entry < reader->slice->call_count && reader->slice->kept[entry / 8] >> entry % 8 & 1;
        ARRAY_ADD(reader->open, reader->open_count) = (struct open_call){record->id, kept};
        return kept;
    }
    for (size_t depth = record->kind < RECORD_CUSTOM ? reader->open_count : 0; depth--;)
        if (reader->open[depth].id == record->id)
            return reader->open[reader->open_count = depth].kept;
    uint64_t time = time_of(log->scale, ticks);
    return clamp_to(log->window, time) == time;
}

/* Makes the decoded record `next`, if it is one to hand on. */
static bool accept(const struct merger *merger, struct reader *reader)
{
    const struct fdr_record *record = &reader->record;
    const struct log *log = reader->thread->log, *first = merger->source->logs;
    bool is_event = record->type == FDR_CUSTOM_EVENT || record->type == FDR_TYPED_EVENT;
    if (!is_event && record->type != FDR_FUNCTION)
        return false;
    uint64_t ticks = is_event ? record->event_ticks : record->ticks;
    reader->next = (struct record){ticks, record->id, record->cpu, record->kind};
    if (is_event)
        reader->next.kind = record->type == FDR_CUSTOM_EVENT ? RECORD_CUSTOM : RECORD_TYPED;
    if (log != first)
        reader->next.ticks =
            time_of(log->scale, ticks) + log->to_trace_time - first->to_trace_time - LOG_TIME_MIN;
    return !merger->source->cuts || is_kept(reader, ticks);
}

/* Finds the next record to hand on. Arguments right ahead go to `arguments`, unless that is NULL.
 */
static bool advance(struct merger *merger, struct reader *reader, struct text *arguments)
{
    while (step(merger, reader)) {
        if (reader->record.type != FDR_CALL_ARGUMENT)
            arguments = NULL;
        else if (arguments)
            text_add(arguments, &reader->record.value, sizeof reader->record.value);
        if (accept(merger, reader))
            return true;
    }
    fdr_window_free(&reader->window);
    return false;
}

/* What advance() does, for as long as `next` and the record behind it are plain function records,
 * and `next` is no later than `until`. Returns the end of the items. */
static struct record *take_plain(struct reader *reader, struct record *item,
                                 const struct record *end, uint64_t until)
{
    const struct fdr_window *window = &reader->window;
    uint64_t at_hand = MIN(window->start + window->size, reader->run->offset + reader->run->size);
    const struct fdr_function *first =
        (const void *)(window->bytes + (reader->offset - window->start));
    const struct fdr_function *at = first, *last = at + (at_hand - reader->offset) / sizeof *at;
    struct record next = reader->next;
    struct fdr_record record = {.ticks = next.ticks};
    for (; at < last && item < end && next.ticks <= until && fdr_decode_function(*at, &record);
         at++) {
        *item++ = next;
        next = (struct record){record.ticks, record.id, next.cpu, record.kind};
    }
    reader->offset += (uint64_t)(at - first) * sizeof *at;
    reader->next = next;
    reader->record.ticks = next.ticks;
    reader->record.id = next.id;
    return item;
}

/* Takes at least one record, and then those up to `until`. Returns whether the thread has more. */
static bool take_records(struct merger *merger, struct reader *reader, uint64_t until,
                         struct records *records)
{
    bool plain = !merger->source->cuts && reader->thread->log == merger->source->logs, more = true;
    struct record *item = merger->items, *end = item + RECORDS_AT_ONCE;
    struct text *extra = &merger->extra;
    extra->size = 0;
    do {
        if (plain && reader->next.kind < RECORD_CUSTOM) {
            item = take_plain(reader, item, end - 1, until);
            if (item > merger->items && reader->next.ticks > until)
                break;
        }
        bool is_event = (*item++ = reader->next).kind >= RECORD_CUSTOM;
        if (is_event) {
            text_add(extra, reader->record.payload, reader->record.payload_size);
            records->event_type = (uint16_t)reader->record.value;
        }
        more = advance(merger, reader, is_event ? NULL : extra);
    } while (more && !extra->size && item < end && reader->next.ticks <= until);
    records->items = merger->items;
    records->count = (size_t)(item - merger->items);
    records->extra = (struct bytes){extra->start, extra->size};
    return more;
}

static bool is_earlier(const struct reader *a, const struct reader *b)
{
    return a->next.ticks < b->next.ticks || (a->next.ticks == b->next.ticks && a < b);
}

static size_t earlier_child(const struct merger *merger, size_t parent)
{
    size_t child = 2 * parent + 1;
    return child +
           (child + 1 < merger->count && is_earlier(merger->heap[child + 1], merger->heap[child]));
}

static void sift_down(struct merger *merger, size_t at)
{
    struct reader **heap = merger->heap, *reader = heap[at];
    for (size_t child;
         (child = earlier_child(merger, at)) < merger->count && is_earlier(heap[child], reader);
         at = child)
        heap[at] = heap[child];
    heap[at] = reader;
}

/* Has a walk note, for each slice, which calls the cuts keep. */
static void find_kept_calls(const struct trace *trace)
{
    const struct trace_source *source = trace->source;
    for (const struct log *log = source->logs; log < source->logs + source->log_count; log++)
        for (struct slice *slice = log->slices; slice < log->slices + log->slice_count; slice++)
            if (!slice->kept)
                slice->kept = array_new(slice->call_count / 8 + 1, 1);
    trace_walk(trace, (struct consumer){0});
}

static void start_readers(struct merger *merger, struct reader *reader, size_t count)
{
    const struct trace_source *source = merger->source;
    size_t stride = MIN(MAX(WINDOWS_SIZE / MAX(count, 1), STRIDE_MIN), STRIDE_MAX);
    for (const struct log *log = source->logs; log < source->logs + source->log_count; log++) {
        for (const struct log_thread *thread = log->threads;
             thread < log->threads + log->thread_count; thread++) {
            if (!thread->shown)
                continue;
            *reader = (struct reader){thread, thread->slices,
                                      .window = {.fd = log->file.fd, .stride = stride}};
            enter_run(reader, thread->slices->runs);
            if (advance(merger, reader, NULL))
                merger->heap[merger->count++] = reader;
            reader++;
        }
    }
}

void trace_records(const struct trace *trace, bool by_time,
                   void (*take)(void *context, const struct records *records), void *context)
{
    const struct trace_source *source = trace->source;
    if (source->cuts)
        find_kept_calls(trace);
    struct reader *readers = array_new(trace->thread_count, sizeof *readers);
    struct merger merger = {source,
                            .heap = array_new(trace->thread_count, sizeof(struct reader *))};
    start_readers(&merger, readers, trace->thread_count);
    for (size_t i = by_time ? merger.count / 2 : 0; i--;)
        sift_down(&merger, i);
    uint64_t size = 0, shown = 0;
    for (size_t i = 0; i < source->log_count; i++)
        size += source->logs[i].file.size;
    struct progress progress = progress_start("working");

    /* Unsorted, the heap is a queue, and `first` its head. */
    for (size_t first = 0; first < merger.count;) {
        struct reader *reader = merger.heap[first];
        uint64_t until = UINT64_MAX;
        if (by_time && merger.count > 1) {
            const struct reader *rival = merger.heap[earlier_child(&merger, 0)];
            until = rival->next.ticks - (rival < reader && rival->next.ticks);
        }
        struct records records = {.thread = reader->thread->shown, .in_log = reader->thread};
        bool more = take_records(&merger, reader, until, &records);
        take(context, &records);
        if (!more && by_time)
            merger.heap[0] = merger.heap[--merger.count];
        if (by_time)
            sift_down(&merger, 0);
        first += !more && !by_time;
        if (shown != merger.bytes_read)
            progress_show(&progress, shown = merger.bytes_read, size);
    }
    progress_erase();
    for (size_t i = 0; i < trace->thread_count; i++)
        free(readers[i].open);
    free(readers);
    free(merger.heap);
    text_free(&merger.extra);
}
