#include "fdr/format/write.h"

#include "fdr/base/output.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static void write_at(struct fdr_writer *writer, uint64_t at, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !writer->error;) {
        ssize_t count =
            pwrite(writer->fd, (const char *)bytes + done, size - done, (off_t)(at + done));
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            writer->error = -errno;
    }
}

/* Replaces a head, which lies wholly in the stage or wholly in the file. */
static void overwrite(struct fdr_writer *writer, uint64_t at, const void *head, size_t size)
{
    if (at >= writer->written.size)
        memcpy(writer->stage + (at - writer->written.size), head, size);
    else
        write_at(writer, at, head, size);
}

/* These two make a head say that its part reaches to `end`. */
static void update_buffer(struct fdr_writer *writer, uint64_t end)
{
    struct write_position *at = &writer->queued;
    if (!at->buffer_start)
        return;
    at->buffer.extents.value = end - at->buffer_start - FDR_METADATA_SIZE;
    at->buffer.extents.checksum = fdr_buffer_checksum(at->buffer);
    overwrite(writer, at->buffer_start, &at->buffer.extents, sizeof at->buffer.extents);
}

static void update_segment(struct fdr_writer *writer, uint64_t end)
{
    struct write_position *at = &writer->queued;
    if (!at->segment_start)
        return;
    at->segment.note.count = (uint32_t)(end - at->segment_start - sizeof at->segment);
    at->segment.cpu.checksum = fdr_segment_checksum(at->segment, XXH64_digest(&writer->hash));
    overwrite(writer, at->segment_start, &at->segment, sizeof at->segment);
}

static void end_segment(struct fdr_writer *writer)
{
    update_segment(writer, writer->queued.size);
    writer->queued.segment_start = 0;
}

static void end_buffer(struct fdr_writer *writer)
{
    end_segment(writer);
    update_buffer(writer, writer->queued.size);
    writer->queued.buffer_start = 0;
}

/* The heads are written first, and include the bytes that are `to_come` of the records in hand. So
 * at any instant the file is whole or reads as cut short, never as damaged. */
static void flush(struct fdr_writer *writer, size_t to_come)
{
    size_t staged = writer->queued.size - writer->written.size;
    /* Past the limit the kernel would send the program a SIGXFSZ. */
    if (!writer->error && writer->queued.size > writer->size_limit)
        writer->error = -EFBIG;
    if (staged) {
        update_buffer(writer, writer->queued.size + to_come);
        update_segment(writer, writer->queued.size + to_come);
    }
    write_at(writer, writer->written.size, writer->stage, staged);
    writer->written = writer->queued;
}

void fdr_write_flush(struct fdr_writer *writer)
{
    flush(writer, 0);
}

static size_t stage_room(const struct fdr_writer *writer)
{
    return WRITER_STAGE_SIZE - (writer->queued.size - writer->written.size);
}

static const void *stage(struct fdr_writer *writer, const void *bytes, size_t size)
{
    void *copy = memcpy(writer->stage + WRITER_STAGE_SIZE - stage_room(writer), bytes, size);
    writer->queued.size += size;
    return copy;
}

/* Adds a head or a trailer in one piece, and returns its offset in the file. */
static uint64_t add_unhashed(struct fdr_writer *writer, const void *head, size_t size)
{
    if (size > stage_room(writer))
        flush(writer, 0);
    stage(writer, head, size);
    return writer->queued.size - size;
}

static void add_hashed(struct fdr_writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        if (!stage_room(writer))
            flush(writer, size - done);
        part = MIN(size - done, stage_room(writer));
        XXH64_update(&writer->hash, stage(writer, (const char *)bytes + done, part), part);
    }
}

void fdr_write_records(struct fdr_writer *writer, const void *records, size_t size)
{
    add_hashed(writer, records, size);
}

static struct fdr_header header_for(const struct fdr_writer *writer)
{
    struct fdr_header header = fdr_luge_header(writer->clock.ticks_per_second);
    header.checksum = fdr_header_checksum(header);
    return header;
}

void fdr_write_start(struct fdr_writer *writer, int fd, struct fdr_clock clock)
{
    memset(writer, 0, offsetof(struct fdr_writer, stage));
    writer->fd = fd;
    writer->clock = clock;
    writer->size_limit = output_size_limit();
    struct fdr_header header = header_for(writer);
    add_unhashed(writer, &header, sizeof header);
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

static void put_digits(char *digits, uint32_t number)
{
    for (size_t i = FDR_BLOCK_DIGITS; i--; number /= 16)
        digits[i] = "0123456789abcdef"[number % 16];
}

void fdr_write_block(struct fdr_writer *writer, uint32_t type, const void *payload, size_t size)
{
    const uint8_t *bytes = payload;
    end_buffer(writer);
    /* Until the length is known, the block reads as cut short. */
    struct fdr_block_head head = {FDR_LUGE_MAGIC, type, {0}};
    put_digits(head.length, UINT32_MAX);
    uint64_t start = add_unhashed(writer, &head, sizeof head);
    XXH64_reset(&writer->hash, 0);
    for (size_t at = 0, run; at < size; at += run) {
        run = plain_run(bytes + at, size - at);
        if (run)
            add_hashed(writer, bytes + at, run);
        else
            add_hashed(writer, (uint8_t[]){FDR_BLOCK_ESCAPE, bytes[at + run++] & 1}, 2);
    }
    put_digits(head.length, (uint32_t)(writer->queued.size - start - sizeof head));
    overwrite(writer, start, &head, sizeof head);
    char checksum[FDR_BLOCK_DIGITS];
    put_digits(checksum, fdr_block_checksum(head, XXH64_digest(&writer->hash)));
    add_unhashed(writer, checksum, sizeof checksum);
    add_unhashed(writer, FDR_BLOCK_END, FDR_BLOCK_END_SIZE);
}

static void start_buffer(struct fdr_writer *writer, const struct fdr_thread *thread, uint64_t ticks)
{
    end_buffer(writer);
    const struct fdr_clock *clock = &writer->clock;
    uint64_t ns =
        clock->origin.monotonic_ns +
        fdr_clock_ns(clock, ticks > clock->origin.ticks ? ticks - clock->origin.ticks : 0);
    struct fdr_buffer_head head = {
        {.type = FDR_BUFFER_EXTENTS},
        {.type = FDR_NEW_BUFFER, .id = thread->tid, .serial = thread->serial},
        {.type = FDR_WALL_TIME,
         .seconds = ns / NS_PER_SECOND,
         .microseconds = (uint32_t)(ns % NS_PER_SECOND / 1000)},
        {.type = FDR_PID, .id = thread->pid, .serial = thread->image},
    };
    writer->queued.buffer_start = add_unhashed(writer, &head, sizeof head);
    writer->queued.buffer = head;
    writer->queued.has_buffer = true;
}

void fdr_write_thread(struct fdr_writer *writer, const struct fdr_thread *thread, uint64_t ticks,
                      uint32_t cpu)
{
    struct write_position *at = &writer->queued;
    end_segment(writer);
    if (!at->buffer_start || at->buffer.thread.serial != thread->serial)
        start_buffer(writer, thread, ticks);
    struct fdr_segment_head head = {{.type = FDR_NEW_CPU, .cpu = (uint16_t)cpu, .ticks = ticks},
                                    fdr_note(ticks, FDR_NOTE_SEGMENT, 0)};
    at->segment_start = add_unhashed(writer, &head, sizeof head);
    at->segment = head;
    XXH64_reset(&writer->hash, fdr_segment_seed(fdr_thread_of(&at->buffer)));
}

void fdr_write_roll_back(struct fdr_writer *writer, struct write_position position)
{
    writer->error = ftruncate(writer->fd, (off_t)position.size) ? -errno : 0;
    writer->queued = writer->written = position;
    /* The hash has moved on, but the position holds the segment's head as it was. */
    if (position.segment_start)
        overwrite(writer, position.segment_start, &position.segment, sizeof position.segment);
    writer->queued.segment_start = 0;
    end_buffer(writer);
    writer->written = writer->queued;
}

int fdr_write_finish(struct fdr_writer *writer, const struct fdr_summary_block *summary)
{
    /* llvm-xray refuses a log with no buffer, or one that ends in a block. */
    if (!writer->queued.has_buffer)
        fdr_write_thread(writer, &(struct fdr_thread){0}, writer->clock.origin.ticks, 0);
    fdr_write_block(writer, FDR_BLOCK_SUMMARY, summary, sizeof *summary);
    struct fdr_number closer = fdr_closer(writer->queued.size);
    add_unhashed(writer, &closer, sizeof closer);
    struct fdr_header header = header_for(writer);
    overwrite(writer, 0, &header, sizeof header);
    fdr_write_flush(writer);
    return writer->error;
}
