/* Reads the logs of XRay's basic mode. */
#include "fdr/read/parts.h"
#include "fdr/read/rewrite.h"

#include <stdlib.h>
#include <string.h>

/* Each change of thread costs a buffer. Past SWITCHES_MAX in a group, it is sorted by thread. */
enum { GROUP_RECORDS = 32 << 10, SWITCHES_MAX = 512 };

static int32_t tid_of(const struct fdr_basic_record *record)
{
    return record->type == FDR_BASIC_ARGUMENT ? record->argument.tid : record->function.tid;
}

static bool is_sound(const struct fdr_basic_record *record)
{
    return record->type == FDR_BASIC_ARGUMENT ||
           (record->type == FDR_BASIC_FUNCTION && record->kind <= FDR_ENTER_WITH_ARGUMENT &&
            record->id && record->id <= FDR_FUNCTION_ID_MAX);
}

static int by_thread_and_place(const void *left, const void *right)
{
    const struct fdr_basic_record *a = *(const void *const *)left, *b = *(const void *const *)right;
    if (tid_of(a) != tid_of(b))
        return tid_of(a) < tid_of(b) ? -1 : 1;
    return (a > b) - (a < b);
}

static void rewrite_record(struct fdr_rewriter *rewriter, const struct fdr_log *log,
                           const struct fdr_basic_record *basic)
{
    if (basic->type == FDR_BASIC_FUNCTION) {
        struct fdr_record record = {.ticks = basic->function.ticks,
                                    .cpu = basic->cpu,
                                    .kind = basic->kind,
                                    .id = basic->id};
        fdr_rewrite(rewriter, basic->function.pid, basic->function.tid, &record);
    } else {
        struct fdr_record record = {.type = FDR_CALL_ARGUMENT, .value = basic->argument.value};
        fdr_rewrite(rewriter, log->header.version >= 3 ? basic->argument.pid : rewriter->pid,
                    basic->argument.tid, &record);
    }
}

static void rewrite_group(struct fdr_rewriter *rewriter, struct fdr_log *log, uint64_t offset,
                          const struct fdr_basic_record *records, size_t count)
{
    const void *sound[GROUP_RECORDS];
    size_t kept = 0, switches = 0;
    for (size_t i = 0, first; i < count;) {
        for (first = i; i < count && !is_sound(&records[i]);)
            i++;
        if (i > first) {
            fdr_add_fault(log,
                          (struct fdr_fault){offset + first * sizeof *records,
                                             (i - first) * sizeof *records, "damaged records"});
            continue;
        }
        switches += kept && tid_of(sound[kept - 1]) != tid_of(&records[i]);
        sound[kept++] = &records[i++];
    }
    if (switches > SWITCHES_MAX)
        qsort(sound, kept, sizeof *sound, by_thread_and_place);
    for (size_t i = 0; i < kept; i++)
        rewrite_record(rewriter, log, sound[i]);
}

void fdr_rewrite_basic(struct fdr_log *log)
{
    const size_t record_size = sizeof(struct fdr_basic_record);
    struct fdr_window window = {.fd = log->fd};
    struct fdr_rewriter rewriter;
    fdr_rewrite_start(&rewriter);
    struct fdr_view view;
    for (uint64_t at = sizeof log->header;; at += view.size) {
        view = fdr_window_at(&window, at, GROUP_RECORDS * record_size);
        rewrite_group(&rewriter, log, at, (const void *)view.bytes, view.size / record_size);
        if (view.size < GROUP_RECORDS * record_size)
            break;
    }
    log->is_cut_short = view.size % record_size;
    fdr_rewrite_finish(&rewriter, log);
    if (window.error)
        log->failure = strerrordesc_np(window.error);
    fdr_window_free(&window);
}
