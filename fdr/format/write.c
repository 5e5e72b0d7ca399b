#include "fdr/format/write.h"

#include "fdr/base/output.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Records below this size are cheaper to copy than to hand to the kernel one by one. */
enum { SMALL_RECORDS = 512 };

static void write_parts(struct fdr_writer *writer, struct iovec *part, size_t count, uint64_t at)
{
    while (count && !writer->error) {
        ssize_t done = pwritev(writer->fd, part, (int)count, (off_t)at);
        if (done < 0) {
            writer->error = errno == EINTR ? 0 : -errno;
            continue;
        }
        at += (uint64_t)done;
        for (; count && (size_t)done >= part->iov_len; part++, count--)
            done -= (ssize_t)part->iov_len;
        if (count)
            *part = (struct iovec){(char *)part->iov_base + done, part->iov_len - (size_t)done};
    }
}

static void overwrite(struct fdr_writer *writer, uint64_t at, uint64_t value)
{
    write_parts(writer, &(struct iovec){&value, sizeof value}, 1, at);
}

static void set_extents(struct fdr_writer *writer)
{
    if (!writer->queued.buffer_start)
        return;
    uint64_t extents = writer->queued.size - writer->queued.buffer_start - FDR_METADATA_SIZE;
    if (writer->staged_preamble)
        writer->staged_preamble->extents.value = extents;
    else
        overwrite(writer, writer->queued.buffer_start + offsetof(struct fdr_number, value),
                  extents);
}

static void end_buffer(struct fdr_writer *writer)
{
    set_extents(writer);
    writer->queued.buffer_start = 0;
    writer->staged_preamble = NULL;
}

void fdr_write_flush(struct fdr_writer *writer)
{
    /* Past the limit the kernel would send the program a SIGXFSZ. */
    if (!writer->error && writer->queued.size > writer->size_limit)
        writer->error = -EFBIG;
    /* Extents first: if we are killed in between, the log reads as cut rather than damaged. */
    if (writer->part_count)
        set_extents(writer);
    write_parts(writer, writer->parts, writer->part_count, writer->written.size);
    writer->written = writer->queued;
    writer->part_count = writer->staged = 0;
    writer->staged_preamble = NULL;
}

static void queue(struct fdr_writer *writer, const void *bytes, size_t size)
{
    struct iovec *end = writer->parts + writer->part_count;
    if (writer->part_count && (char *)end[-1].iov_base + end[-1].iov_len == bytes)
        end[-1].iov_len += size;
    else
        writer->parts[writer->part_count++] = (struct iovec){(void *)bytes, size};
    writer->queued.size += size;
}

static void *stage(struct fdr_writer *writer, const void *bytes, size_t size)
{
    if (writer->part_count == WRITER_PARTS || size > WRITER_STAGE_SIZE - writer->staged)
        fdr_write_flush(writer);
    void *copy = memcpy(writer->stage + writer->staged, bytes, size);
    writer->staged += size;
    queue(writer, copy, size);
    return copy;
}

void fdr_write_copy(struct fdr_writer *writer, const void *records, size_t size)
{
    stage(writer, records, size);
}

void fdr_write_records(struct fdr_writer *writer, const void *records, size_t size)
{
    if (size < SMALL_RECORDS) {
        stage(writer, records, size);
        return;
    }
    if (writer->part_count == WRITER_PARTS)
        fdr_write_flush(writer);
    queue(writer, records, size);
}

void fdr_write_start(struct fdr_writer *writer, int fd, struct fdr_clock clock)
{
    memset(writer, 0, offsetof(struct fdr_writer, parts));
    writer->fd = fd;
    writer->clock = clock;
    writer->size_limit = output_size_limit();
    struct fdr_header header = {FDR_VERSION,
                                FDR_TYPE_FDR,
                                FDR_CONSTANT_TSC | FDR_NONSTOP_TSC,
                                clock.ticks_per_second,
                                0,
                                FDR_LUGE_MAGIC,
                                FDR_LUGE_VERSION};
    stage(writer, &header, sizeof header);
    fdr_write_block(writer, FDR_BLOCK_CLOCK, &clock.origin, sizeof clock.origin);
}

/* How many bytes need no escape. Short looks keep both searches within the cache. */
static size_t plain_run(const uint8_t *bytes, size_t size)
{
    enum { LOOK = 4096 };
    for (size_t at = 0; at < size; at += LOOK) {
        size_t length = MIN(size - at, LOOK);
        const uint8_t *first = memchr(bytes + at, FDR_BLOCK_ESCAPE, length);
        const uint8_t *second =
            memchr(bytes + at, FDR_BUFFER_EXTENTS, first ? (size_t)(first - bytes) - at : length);
        if (first || second)
            return (size_t)((second ? second : first) - bytes);
    }
    return size;
}

void fdr_write_block(struct fdr_writer *writer, uint32_t type, const void *payload, size_t size)
{
    const uint8_t *bytes = payload;
    end_buffer(writer);
    size_t length = size;
    for (size_t at = 0; at < size && (at += plain_run(bytes + at, size - at)) < size; at++)
        length++;
    struct fdr_block_head head = {FDR_LUGE_MAGIC, type, {0}};
    for (size_t digit = sizeof head.length; digit--; length /= 16)
        head.length[digit] = "0123456789abcdef"[length % 16];
    stage(writer, &head, sizeof head);
    for (size_t at = 0, run; at < size; at += run) {
        run = plain_run(bytes + at, MIN(size - at, WRITER_STAGE_SIZE));
        if (run)
            stage(writer, bytes + at, run);
        else
            stage(writer, (uint8_t[]){FDR_BLOCK_ESCAPE, bytes[at + run++] & 1}, 2);
    }
    stage(writer, FDR_BLOCK_END, FDR_BLOCK_END_SIZE);
}

void fdr_write_thread(struct fdr_writer *writer, const struct fdr_thread *thread, uint64_t ticks,
                      uint32_t cpu)
{
    struct fdr_new_cpu new_cpu = {.type = FDR_NEW_CPU, .cpu = (uint16_t)cpu, .ticks = ticks};
    if (writer->queued.buffer_start && writer->queued.serial == thread->serial) {
        stage(writer, &new_cpu, sizeof new_cpu);
        return;
    }
    end_buffer(writer);
    const struct fdr_clock *clock = &writer->clock;
    uint64_t ns =
        clock->origin.monotonic_ns +
        fdr_clock_ns(clock, ticks > clock->origin.ticks ? ticks - clock->origin.ticks : 0);
    struct fdr_preamble preamble = {
        {.type = FDR_BUFFER_EXTENTS},
        {.type = FDR_NEW_BUFFER, .id = thread->tid, .serial = thread->serial},
        {.type = FDR_WALL_TIME,
         .seconds = ns / NS_PER_SECOND,
         .microseconds = (uint32_t)(ns % NS_PER_SECOND / 1000)},
        {.type = FDR_PID, .id = thread->pid, .serial = thread->image},
        new_cpu,
    };
    writer->staged_preamble = stage(writer, &preamble, sizeof preamble);
    writer->queued.buffer_start = writer->queued.size - sizeof preamble;
    writer->queued.serial = thread->serial;
    writer->queued.has_buffer = true;
}

void fdr_write_roll_back(struct fdr_writer *writer, struct write_position position)
{
    writer->error = ftruncate(writer->fd, (off_t)position.size) ? -errno : 0;
    writer->queued = writer->written = position;
    writer->part_count = writer->staged = 0;
    writer->staged_preamble = NULL;
    end_buffer(writer);
}

int fdr_write_finish(struct fdr_writer *writer, const struct fdr_summary_block *summary)
{
    /* llvm-xray refuses a log with no buffer, or one that ends in a block. */
    if (!writer->queued.has_buffer)
        fdr_write_thread(writer, &(struct fdr_thread){0}, writer->clock.origin.ticks, 0);
    fdr_write_block(writer, FDR_BLOCK_SUMMARY, summary, sizeof *summary);
    stage(writer, &(struct fdr_number){.type = FDR_BUFFER_EXTENTS}, FDR_METADATA_SIZE);
    fdr_write_flush(writer);
    overwrite(writer, offsetof(struct fdr_header, ticks_per_second),
              writer->clock.ticks_per_second);
    return writer->error;
}
