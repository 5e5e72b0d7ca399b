#include "fdr/read/rewrite.h"

#include "fdr/read/parts.h"

#include <string.h>
#include <unistd.h>

static void put(struct fdr_rewriter *rewriter, const void *bytes, size_t size)
{
    rewriter->failed |=
        pwrite(rewriter->fd, bytes, size, (off_t)rewriter->written) != (ssize_t)size;
    rewriter->written += size;
}

static void add(struct fdr_rewriter *rewriter, const void *bytes, size_t size)
{
    memcpy(rewriter->bytes + rewriter->size, bytes, size);
    rewriter->size += size;
}

static void flush(struct fdr_rewriter *rewriter)
{
    put(rewriter, rewriter->bytes, rewriter->size);
    rewriter->size = rewriter->buffer_start = 0;
}

/* `more` bytes of it are yet to be put. */
static void end_buffer(struct fdr_rewriter *rewriter, size_t more)
{
    struct fdr_number *extents = (void *)(rewriter->bytes + rewriter->buffer_start);
    if (rewriter->size > rewriter->buffer_start)
        extents->value = rewriter->size - rewriter->buffer_start - sizeof *extents + more;
    rewriter->buffer_start = rewriter->size;
}

static void start_buffer(struct fdr_rewriter *rewriter)
{
    end_buffer(rewriter, 0);
    if (rewriter->size >= FDR_REWRITE_BUFFER_SIZE)
        flush(rewriter);
    struct fdr_preamble preamble = {
        {{.type = FDR_BUFFER_EXTENTS},
         {.type = FDR_NEW_BUFFER, .id = rewriter->tid},
         {.type = FDR_WALL_TIME},
         {.type = FDR_PID, .id = rewriter->pid}},
        {.type = FDR_NEW_CPU, .cpu = rewriter->cpu, .ticks = rewriter->ticks},
    };
    add(rewriter, &preamble, sizeof preamble);
}

void fdr_rewrite_start(struct fdr_rewriter *rewriter)
{
    memset(rewriter, 0, offsetof(struct fdr_rewriter, bytes));
    rewriter->fd = fdr_temporary_file();
    rewriter->written = sizeof(struct fdr_header);
}

static void add_event(struct fdr_rewriter *rewriter, const struct fdr_record *record,
                      uint32_t delta)
{
    struct fdr_event event = {.type = record->type,
                              .size = (int32_t)record->payload_size,
                              .delta = (int32_t)delta,
                              .event_type = (uint16_t)record->value};
    add(rewriter, &event, sizeof event);
    end_buffer(rewriter, record->payload_size);
    flush(rewriter);
    put(rewriter, record->payload, record->payload_size);
}

void fdr_rewrite(struct fdr_rewriter *rewriter, int32_t pid, int32_t tid,
                 const struct fdr_record *record)
{
    bool is_argument = record->type == FDR_CALL_ARGUMENT;
    /* An argument may overfill the buffer, to stay with its call. */
    size_t full = is_argument ? FDR_REWRITE_BUFFER_SIZE * 3 / 2 : FDR_REWRITE_BUFFER_SIZE;
    if (rewriter->size == rewriter->buffer_start || rewriter->size >= full ||
        pid != rewriter->pid || tid != rewriter->tid) {
        rewriter->pid = pid;
        rewriter->tid = tid;
        start_buffer(rewriter);
    }
    if (is_argument) {
        add(rewriter, &(struct fdr_number){.type = record->type, .value = record->value},
            FDR_METADATA_SIZE);
        return;
    }
    uint64_t delta = record->ticks - rewriter->ticks;
    if (delta > INT32_MAX || record->cpu != rewriter->cpu) {
        struct fdr_new_cpu cpu = {.type = FDR_NEW_CPU, .cpu = record->cpu, .ticks = record->ticks};
        add(rewriter, &cpu, sizeof cpu);
        delta = 0;
    }
    rewriter->ticks = record->ticks;
    rewriter->cpu = record->cpu;
    if (record->type == FDR_FUNCTION) {
        struct fdr_function function = fdr_function(record->id, record->kind, (uint32_t)delta);
        add(rewriter, &function, sizeof function);
    } else {
        add_event(rewriter, record, (uint32_t)delta);
    }
}

void fdr_rewrite_finish(struct fdr_rewriter *rewriter, struct fdr_log *log)
{
    end_buffer(rewriter, 0);
    flush(rewriter);
    if (log->fd >= 0)
        close(log->fd);
    log->fd = rewriter->fd;
    log->dialect.version = FDR_VERSION;
    log->is_rewritten = true;
    if (rewriter->failed)
        log->failure = "a copy of it cannot be written; set TMPDIR to a folder with room for it";
}

const char *fdr_open_rewritten(struct fdr_log *log, struct fdr_rewriter *rewriter,
                               struct fdr_header header)
{
    *log = (struct fdr_log){.fd = -1, .header = header};
    fdr_rewrite_finish(rewriter, log);
    if (!log->failure)
        fdr_index(log);
    return log->failure;
}
