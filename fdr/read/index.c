/* Divides a file into runs. Where a buffer or a segment states a length that fits, its records
 * are left unread. */
#include "fdr/format/checksum.h"
#include "fdr/read/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { RUN_SIZE = 64 << 10, UNREAD_MAX = 1 << 20, HOP_STRIDE = 256, WALK_STRIDE = 64 << 10 };

struct indexer {
    struct fdr_log *log;
    struct fdr_window window;
    struct fdr_run run;       /* The one that is growing. */
    uint64_t end;             /* Of its buffer; 0 between buffers. */
    uint64_t filled_to;       /* In version 1, filler may follow the buffer up to here. */
    struct fdr_record record; /* The last one read. */
    bool has_closer;
};

static struct fdr_view look(struct indexer *indexer, uint64_t at)
{
    return fdr_window_at(&indexer->window, at, sizeof(struct fdr_preamble));
}

static bool has_types(struct fdr_view view, uint8_t first, uint8_t second, uint8_t third)
{
    const size_t step = FDR_METADATA_SIZE;
    return view.size >= 3 * step && view.bytes[0] == first && view.bytes[step] == second &&
           view.bytes[2 * step] == third;
}

static bool is_buffer(const struct fdr_log *log, struct fdr_view view)
{
    if (log->dialect.version == 1)
        return has_types(view, FDR_NEW_BUFFER, FDR_WALL_TIME, FDR_NEW_CPU);
    return has_types(view, FDR_BUFFER_EXTENTS, FDR_NEW_BUFFER, FDR_WALL_TIME);
}

static bool is_empty_buffer(struct fdr_view view)
{
    const struct fdr_number *extents = (const void *)view.bytes;
    return view.size >= sizeof *extents && extents->type == FDR_BUFFER_EXTENTS && !extents->value;
}

static bool is_segment(struct fdr_view view)
{
    const struct fdr_segment_head *start = (const void *)view.bytes;
    return view.size >= sizeof *start && start->cpu.type == FDR_NEW_CPU &&
           start->note.type == FDR_TSC_WRAP && start->note.note == FDR_NOTE_SEGMENT &&
           start->cpu.ticks == start->note.ticks;
}

/* After damage: where the next buffer, block or segment of this buffer starts. */
static uint64_t find_next_start(struct indexer *indexer, uint64_t at)
{
    const struct fdr_log *log = indexer->log;
    indexer->window.stride = WALK_STRIDE;
    for (; at < log->size; at++) {
        struct fdr_view view = look(indexer, at);
        if (log->dialect.is_luge && at < indexer->end && is_segment(view))
            return at;
        if (is_buffer(log, view) || (log->dialect.is_luge && fdr_is_block(view)))
            break;
        if (view.size < FDR_METADATA_SIZE)
            at = log->size - 1;
    }
    indexer->end = 0;
    return at;
}

static void start_run(struct indexer *indexer, uint64_t at)
{
    indexer->run.offset = at;
    indexer->run.ticks = indexer->record.ticks;
    indexer->run.cpu = indexer->record.cpu;
}

static void end_run(struct indexer *indexer, uint64_t at)
{
    struct fdr_log *log = indexer->log;
    struct fdr_run *runs;
    indexer->run.size = (uint32_t)(at - indexer->run.offset);
    if (indexer->run.size && (runs = fdr_grow(log, log->runs, log->run_count, sizeof *runs))) {
        log->runs = runs;
        runs[log->run_count++] = indexer->run;
    }
    start_run(indexer, at);
}

static uint64_t pass_damage(struct indexer *indexer, uint64_t at)
{
    uint64_t start = indexer->run.offset;
    struct fdr_view view = fdr_window_at(&indexer->window, start, at - start);
    uint64_t sound =
        start + fdr_sound_size(indexer->log->dialect, view.bytes, MIN(view.size, at - start));
    end_run(indexer, sound);
    uint64_t next = find_next_start(indexer, at + 1);
    fdr_add_fault(indexer->log, (struct fdr_fault){sound, next - sound, NULL});
    start_run(indexer, next);
    return next;
}

static bool starts_part(const struct fdr_log *log, struct fdr_view view)
{
    return is_buffer(log, view) || is_empty_buffer(view) ||
           (log->dialect.is_luge && (fdr_is_block(view) || is_segment(view)));
}

/* Whether a stated length ends where something starts. */
static bool length_fits(struct indexer *indexer, uint64_t at, uint64_t size)
{
    if (size > UNREAD_MAX || at + size > MIN(indexer->end, indexer->log->size))
        return false;
    indexer->window.stride = HOP_STRIDE;
    return at + size == indexer->log->size || starts_part(indexer->log, look(indexer, at + size));
}

/* Reads the buffer's records, and returns where the next thing starts. */
static uint64_t walk_buffer(struct indexer *indexer, uint64_t at)
{
    struct fdr_log *log = indexer->log;
    struct fdr_record *record = &indexer->record;
    uint64_t noted = 0; /* Function records that the last note speaks of; they stay in its run. */
    while (at < MIN(indexer->end, log->size) && !log->failure) {
        uint64_t end = MIN(indexer->end, log->size), ticks = record->ticks;
        size_t size = fdr_window_decode(&indexer->window, log->dialect, at, end, record);
        if (at + size > log->size && indexer->end > log->size) {
            end_run(indexer, at);
            log->is_cut_short = true;
            return log->size;
        }
        if (!size || at + size > end) {
            struct fdr_view view = look(indexer, at);
            bool is_cut_preamble = view.size && view.bytes[0] == FDR_BUFFER_EXTENTS &&
                                   view.size < sizeof(struct fdr_preamble);
            if (is_buffer(log, view) || is_empty_buffer(view) || is_cut_preamble ||
                (log->dialect.is_luge && fdr_is_block(view)))
                break;
            if (log->dialect.version == 1 && view.size && view.bytes[0] == FDR_END_OF_BUFFER) {
                end_run(indexer, at);
                return MIN(find_next_start(indexer, at + FDR_METADATA_SIZE),
                           MAX(at + FDR_METADATA_SIZE, indexer->filled_to));
            }
            at = pass_damage(indexer, at);
            continue;
        }
        uint64_t length = at - indexer->run.offset;
        bool stands_alone =
            record->type != FDR_CALL_ARGUMENT && !noted &&
            (record->type != FDR_CUSTOM_EVENT || record->kind != FDR_PAYLOAD_DETAIL);
        if ((length >= RUN_SIZE && stands_alone) || length >= FDR_PAYLOAD_MAX) {
            end_run(indexer, at);
            indexer->run.ticks = ticks;
        }
        if (length > HOP_STRIDE)
            indexer->window.stride = WALK_STRIDE;
        at += size;
        noted -= noted && record->type == FDR_FUNCTION;
        if (record->type != FDR_TSC_WRAP)
            continue;
        if (record->kind == FDR_NOTE_CARRIED || record->kind == FDR_NOTE_ABANDONED ||
            record->kind == FDR_NOTE_CLIPPED)
            noted = record->value;
        else if (record->kind == FDR_NOTE_SEGMENT && length_fits(indexer, at, record->value))
            end_run(indexer, at += record->value);
    }
    end_run(indexer, at);
    return at;
}

/* From format 2 a buffer holds only segments, which their checksums will vouch for. So no record is
 * read here, unless the file ends inside a segment. Returns where the next thing starts. */
static uint64_t list_segments(struct indexer *indexer, uint64_t at)
{
    struct fdr_log *log = indexer->log;
    while (at < log->size && !log->failure) {
        indexer->end = UINT64_MAX;
        indexer->window.stride = HOP_STRIDE;
        struct fdr_view view = look(indexer, at);
        const struct fdr_segment_head *head = (const void *)view.bytes;
        bool is_head = is_segment(view),
             may_be_cut = is_head || view.size < sizeof(struct fdr_preamble);
        if (!is_head && starts_part(log, view))
            break;
        uint64_t stated = is_head ? at + sizeof *head + head->note.count : UINT64_MAX;
        bool fits = stated <= log->size && starts_part(log, look(indexer, stated));
        uint64_t next = fits ? stated : find_next_start(indexer, at + 1);
        start_run(indexer, at);
        if (next >= stated) {
            indexer->run.has_checksum = true;
            end_run(indexer, at = stated);
            indexer->run.has_checksum = false;
        } else if (next == log->size && may_be_cut) {
            indexer->end = UINT64_MAX;
            return is_head ? walk_buffer(indexer, at) : next;
        } else {
            fdr_add_fault(log, (struct fdr_fault){at, next - at, NULL});
            at = next;
        }
    }
    return at;
}

static uint64_t read_checked_buffer(struct indexer *indexer, uint64_t at)
{
    struct fdr_view view = look(indexer, at);
    const struct fdr_buffer_head *head = (const void *)view.bytes;
    if (view.size < sizeof *head)
        return indexer->log->size;
    /* Its segments may still be sound: their checksums say whether they are this thread's. */
    if (head->extents.checksum != fdr_buffer_checksum(*head))
        fdr_add_fault(indexer->log,
                      (struct fdr_fault){at, sizeof *head, "a buffer's damaged head"});
    indexer->run = (struct fdr_run){.thread = fdr_thread_of(head)};
    indexer->record = (struct fdr_record){0};
    return list_segments(indexer, at + sizeof *head);
}

static void check_closer(struct indexer *indexer, uint64_t at)
{
    struct fdr_log *log = indexer->log;
    struct fdr_number expected = fdr_closer(at);
    indexer->has_closer = at + sizeof expected == log->size;
    /* After other damage, a wrong offset is no news. */
    if (!log->fault_count && memcmp(look(indexer, at).bytes, &expected, sizeof expected) != 0)
        fdr_add_fault(log,
                      (struct fdr_fault){
                          at, sizeof expected,
                          "a closing record that shows bytes to be damaged, missing or added,"});
}

static uint64_t read_buffer(struct indexer *indexer, uint64_t at)
{
    struct fdr_log *log = indexer->log;
    struct fdr_view view = look(indexer, at);
    const uint8_t *next = view.bytes, *last = next + view.size - FDR_METADATA_SIZE;
    uint64_t extents = UINT64_MAX; /* Those of version 2 are wrong. */
    if (log->dialect.version >= 3)
        extents = ((const struct fdr_number *)next)->value;
    next += log->dialect.version >= 2 ? FDR_METADATA_SIZE : 0;
    const struct fdr_identity *thread = (const void *)next, *process = NULL;
    next += sizeof *thread + sizeof(struct fdr_wall_time);
    if (next <= last && *next == FDR_PID) {
        process = (const void *)next;
        next += sizeof *process;
    }
    indexer->run =
        (struct fdr_run){.thread = {.pid = process ? process->id : 0, .tid = thread->id}};
    if (log->dialect.is_luge) {
        indexer->run.thread.serial = thread->serial;
        indexer->run.thread.image = process ? process->serial : 0;
    }
    /* LLVM's runtime writes a wrapped ring's buffers out of order. */
    if (!log->dialect.is_luge && !log->is_rewritten && next <= last && *next == FDR_NEW_CPU)
        indexer->run.order = ((const struct fdr_new_cpu *)next)->ticks;

    uint64_t records = at + (uint64_t)(next - view.bytes);
    indexer->end = MAX(records, at + FDR_METADATA_SIZE + MIN(extents, log->size));
    indexer->filled_to = at + MIN(log->header.buffer_size, log->size);
    indexer->record = (struct fdr_record){0};
    start_run(indexer, records);
    if (!log->dialect.is_luge && length_fits(indexer, records, indexer->end - records)) {
        end_run(indexer, indexer->end);
        return indexer->end;
    }
    at = walk_buffer(indexer, records);
    log->is_cut_short |= at == log->size && indexer->end > at && log->dialect.version >= 3;
    return at;
}

static uint64_t read_part(struct indexer *indexer, uint64_t at)
{
    struct fdr_log *log = indexer->log;
    indexer->window.stride = HOP_STRIDE;
    struct fdr_view view = look(indexer, at);
    if (is_buffer(log, view) || is_empty_buffer(view)) {
        uint64_t *buffers = fdr_grow(log, log->buffers, log->buffer_count, sizeof at);
        if (buffers)
            (log->buffers = buffers)[log->buffer_count++] = at;
        if (is_buffer(log, view))
            return log->has_checksums ? read_checked_buffer(indexer, at) : read_buffer(indexer, at);
        if (log->has_checksums)
            check_closer(indexer, at);
        return at + FDR_METADATA_SIZE;
    }
    bool is_block = log->dialect.is_luge && fdr_is_block(view);
    bool may_be_cut = is_block || view.size < sizeof(struct fdr_preamble);
    uint64_t next = is_block ? fdr_read_block(log, &indexer->window, at) : 0;
    if (next)
        return next;
    indexer->end = 0;
    next = find_next_start(indexer, at + 1);
    if (next == log->size && may_be_cut)
        log->is_cut_short = true;
    else
        fdr_add_fault(log, (struct fdr_fault){at, next - at,
                                              is_block ? "a block whose length is wrong"
                                                       : "a damaged buffer"});
    return next;
}

#define COMPARE(field)        \
    if (a->field != b->field) \
    return a->field < b->field ? -1 : 1

static int by_thread_and_time(const void *left, const void *right)
{
    const struct fdr_run *a = left, *b = right;
    COMPARE(thread.image);
    COMPARE(thread.pid);
    COMPARE(thread.serial);
    COMPARE(thread.tid);
    COMPARE(order);
    COMPARE(offset);
    return 0;
}

void fdr_index(struct fdr_log *log)
{
    struct indexer indexer = {.log = log, .window = {.fd = log->fd}};
    log->size = (uint64_t)MAX(lseek(log->fd, 0, SEEK_END), 0);
    for (uint64_t at = sizeof log->header; at < log->size && !log->failure;)
        at = read_part(&indexer, at);
    if (indexer.window.error)
        log->failure = strerrordesc_np(indexer.window.error);
    fdr_window_free(&indexer.window);
    log->is_cut_short |= log->dialect.is_luge && !fdr_find_block(log, FDR_BLOCK_SUMMARY);
    log->is_cut_short |= log->has_checksums && !indexer.has_closer;
    if (log->run_count)
        qsort(log->runs, log->run_count, sizeof *log->runs, by_thread_and_time);
}
