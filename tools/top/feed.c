#include "tools/top/feed.h"

#include "fdr/pool/clock.h"
#include "fdr/pool/log/pieces.h"
#include "fdr/pool/members.h"
#include "fdr/pool/snapshot.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/top/tracks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Threads fill the pool while a part is read, so that must not take long. */
enum { PART_BYTES = 4 << 20 };

static struct {
    struct pool *pool;
    void (*reader)(int fd);
    bool takes_back, is_open;
    int fd;
    uint8_t *copy;
    uint64_t carried_bytes, new_bytes;
    struct pool_writer out;
} feed;

static _Noreturn void refuse(int error)
{
    fail(EXIT_FAILURE, "cannot keep the newest calls in memory: %s", strerror(error));
}

void feed_start(struct pool *pool, bool takes_back, void (*reader)(int fd))
{
    feed.pool = pool;
    feed.takes_back = takes_back;
    feed.reader = reader;
    feed.copy = array_new(pool->shape.chunk_size, 1);
    if ((feed.fd = memfd_create("top", MFD_CLOEXEC)) < 0)
        refuse(errno);
}

/* The reader is done with the part before, whose pages are used again. */
static void open_part(void)
{
    if (feed.is_open)
        return;
    struct fdr_clock clock = pool_clock(feed.pool);
    uint64_t newest_block = feed.out.newest_block;
    pool_writer_start(&feed.out, feed.fd, clock.ticks_per_second ? clock : fdr_clock_start());
    feed.out.newest_block = newest_block;
    feed.out.anchor_count = feed.pool->header->clock.anchor_count;
    feed.carried_bytes = feed.new_bytes = 0;
    feed.is_open = true;
}

/* Each has a note of its own, which gives it an exact time. */
static void write_edges(const struct track *track, enum fdr_function_kind kind)
{
    if (track->depth)
        fdr_write_thread(&feed.out.writer, &track->segment->thread, track->ticks,
                         track->segment->cpu);
    for (uint32_t i = 0; i < track->depth; i++) {
        bool enters = kind == FDR_ENTER;
        struct timed_record edge = {
            fdr_note(track->ticks, enters ? FDR_NOTE_CARRIED : FDR_NOTE_CLIPPED, 1),
            fdr_function(track->open_ids[enters ? i : track->depth - 1 - i], kind, 0)};
        fdr_write_records(&feed.out.writer, &edge, sizeof edge);
        feed.carried_bytes += sizeof edge;
    }
}

static void enter_part(struct track *track, bool is_new)
{
    open_part();
    write_process(&feed.out, track->segment);
    if (track->is_in_part)
        return;
    track->is_in_part = true;
    track->resumed = is_new ? 0 : track->depth;
    write_edges(track, FDR_ENTER);
}

/* With a place to spare, which follow() writes to in any case. */
static void make_room(struct track *track, uint32_t entries)
{
    if (track->depth > PROGRESS_DEPTH_MAX)
        fail(EXIT_FAILURE, "the process has overwritten its recording");
    if (track->depth + entries >= track->id_room) {
        track->id_room = 2 * (track->depth + entries) + 1;
        track->open_ids = array_resize(track->open_ids, track->id_room, sizeof(uint32_t));
    }
}

/* Brings the track's open calls and its time to the end of the piece. */
static void follow(struct track *track, struct pool_piece rest)
{
    make_room(track, rest.size / sizeof(struct fdr_function));
    uint32_t *ids = track->open_ids, depth = track->depth;
    for (;;) {
        struct fdr_record record = {.ticks = rest.ticks}, other;
        if (rest.size >= sizeof(struct fdr_function) &&
            fdr_decode_function(*(const struct fdr_function *)rest.records, &record)) {
            rest.records += sizeof(struct fdr_function);
            rest.size -= sizeof(struct fdr_function);
            rest.ticks = record.ticks;
            ids[depth] = record.id;
            depth = fdr_is_exit(record.kind) ? depth - !!depth : depth + 1;
            continue;
        }
        /* A copy, so that `rest` can stay in registers. */
        struct pool_piece next = rest;
        if (!piece_take(&next, &other))
            break;
        rest = next;
        ids[depth] = other.id;
        depth += record_enters(&other);
        depth -= record_exits(&other) && depth;
    }
    track->depth = depth;
    track->ticks = rest.ticks;
}

/* What stands before an exit is there for good. */
static void keep_what_will_stay(struct pool_piece *piece)
{
    piece_move(piece, feed.copy);
    struct pool_piece rest = *piece;
    piece->size = 0;
    for (struct fdr_record record; piece_take(&rest, &record);)
        if (record_exits(&record))
            piece->size = (uint32_t)(rest.records - piece->records);
}

/* The process may change the head at any time, so the piece's numbers hold. */
static void copy_head(struct track *track, const struct pool_piece *piece)
{
    memcpy(track->segment, piece->segment, sizeof *track->segment);
    track->segment->thread.serial = piece->serial;
    track->segment->sequence = piece->sequence;
}

/* A track that begins within calls, as after an attach or a fork, lists them in its first segment.
 */
static struct track *begin_track(const struct pool_piece *first)
{
    struct track *track = track_add(first->serial);
    copy_head(track, first);
    track->ticks = first->ticks;
    make_room(track, first->listed);
    while (track->depth < first->listed) {
        track->open_ids[track->depth] = first->segment->open_ids[track->depth] & ~OPEN_ID_JUMPED;
        track->depth++;
    }
    enter_part(track, true);
    return track;
}

static bool is_done(const struct track *track)
{
    return track->is_over || (track->is_sealed && !track->depth);
}

static void end_part(uint64_t end_ticks)
{
    open_part();
    for (struct track *track = tracks.items; track < tracks.items + tracks.count; track++) {
        if (track->is_in_part && !track->is_over)
            write_edges(track, FDR_EXIT);
        track->is_in_part = false;
    }
    /* Last, so that they name every id in the part. */
    write_new_blocks(&feed.out, feed.pool);
    struct log_totals totals = {.summary.end_ticks = end_ticks};
    int error = write_pool_end(&feed.out, feed.pool, false, &totals), fd = -1;
    if (error || ftruncate(feed.fd, (off_t)totals.bytes) ||
        (fd = fcntl(feed.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        refuse(error ? -error : errno);
    pool_writer_free(&feed.out);
    feed.is_open = false;
    feed.reader(fd);
    tracks_forget_if(is_done);
}

void feed_take(const struct pool_piece *offered, bool is_sealed)
{
    struct pool_piece piece = *offered;
    if (feed.takes_back && !piece.finished && !is_sealed)
        keep_what_will_stay(&piece);
    struct track *track = track_of(piece.serial);
    if (!track && !piece.size)
        return;
    if (!track)
        track = begin_track(&piece);
    if ((int32_t)(piece.sequence - track->segment->sequence) < 0)
        return;
    track->is_sealed = is_sealed;
    uint32_t known = piece.sequence == track->segment->sequence ? track->offset : 0;
    if (piece.size <= known)
        return;
    copy_head(track, &piece);
    track->offset = piece.size;
    piece.segment = track->segment;
    piece.records += known;
    piece.size -= known;
    piece.ticks = known ? track->ticks : piece.ticks;
    enter_part(track, false);
    write_piece(&feed.out.writer, &piece);
    follow(track, piece);
    if ((feed.new_bytes += piece.size) >= MAX(PART_BYTES, feed.carried_bytes))
        end_part(0);
}

void feed_note_gone_processes(void)
{
    for (struct track *track = tracks.items; track < tracks.items + tracks.count; track++)
        track->process_is_gone = !members_have(feed.pool, track->segment->thread.image);
}

void feed_expect_end(void)
{
    feed.takes_back = false;
}

/* The reader ends the open calls of such a track, as at the end of any log. */
static void end_track(struct track *track)
{
    enter_part(track, false);
    track->is_over = true;
}

void feed_finish_part(void)
{
    for (struct track *track = tracks.items; track < tracks.items + tracks.count; track++)
        if (track->process_is_gone && track->is_sealed && !track->is_in_part)
            end_track(track);
    /* Until a process has started the clock, there is nothing to read. */
    if (feed.is_open || pool_clock(feed.pool).ticks_per_second)
        end_part(0);
}

void feed_end(uint64_t end_ticks)
{
    for (struct track *track = tracks.items; track < tracks.items + tracks.count; track++) {
        end_track(track);
        end_ticks = track->process_is_gone && track->depth ? 0 : end_ticks;
    }
    end_part(end_ticks);
}
