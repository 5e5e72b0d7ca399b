#include "runtime/event/slow/segment.h"

#include "fdr/base/hash.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "runtime/event/slow/idle.h"
#include "runtime/event/slow/trigger.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum {
    LISTED_MAX = 1024,
    LISTED_SHARE = 32,
    RETRY_NS = 1000000,
    NAME_LASTS_NS = 1000000,
    LEAST_ROOM = 512
};

/* With `min-duration`, an entry can be taken back only while its segment lasts. So a kept exit
 * leaves a segment early: all calls that are open then are long enough to stay. */
enum { EARLY_EXIT_SHARE = 8 };

static struct pool *pool_of(const struct track *track)
{
    return &PEEK(track->sink)->pool;
}

/* An exit keeps the time at which it came, so that a wait for a chunk is not part of its call. */
static uint64_t event_ticks(const struct track *track)
{
    return track->exit_ticks ? track->exit_ticks : ticks_now();
}

void segment_check_clock(const struct track *track)
{
    uint64_t now = ticks_now();
    if (pool_clock_needs_check(now) || now < MAX(track->segment->last_ticks, track->finished_ticks))
        pool_check_clock(pool_of(track));
    /* The lean step reads the bare counter. */
    if (PEEK(ticks_correction) && PEEK(process.is_lean))
        process.is_lean = false;
}

void segment_owe_exits(struct track *track, uint32_t depth)
{
    if (!track->owed_ticks)
        track->owed_ticks = event_ticks(track);
    track_use_stub(track, depth);
}

void segment_finish(struct track *track)
{
    struct pool_segment *segment = track->segment;
    if (segment == track_stub(track))
        return;
    uint64_t progress = PEEK(segment->progress);
    /* To readers, the time until which this segment tells the whole truth. */
    segment->last_ticks = track->finished_ticks = MAX(event_ticks(track), segment->last_ticks);
    atomic_store_explicit(&segment->final, progress, memory_order_release);
    track->finished = segment;
    track->earlier_pages = track_pages_written(track);
    track->sample_at = MAX(track->sample_at - (int32_t)progress_end(progress), 0);
    track->logged_depth = progress_depth(progress);
    track_use_stub(track, track->logged_depth);
}

static void seal(struct track *track, enum seal_reason reason)
{
    struct pool *pool = pool_of(track);
    segment_finish(track);
    bool is_armed = trigger_is_armed() && reason != SEAL_ENDED;
    uint64_t watched_since = is_armed ? trigger_watched_since(track) : 0;
    if (reason != SEAL_FULL && !watched_since)
        pool_end_share(pool, track->identity.serial);
    else if (is_armed)
        pool_watch(pool, track->identity.serial, watched_since, trigger_has_new_call(track));
    if (!track->chunk)
        return;
    if (reason == SEAL_ENDED && !track->is_fiber)
        prctl(PR_GET_NAME, track->finished->thread.name);
    pool_seal(pool, track->chunk, reason);
    track->writes_little = reason != SEAL_FULL;
    track->chunk = NULL;
}

/* A paused segment's chunk may be reused at any time. So the pause is ended by swapping a word that
 * only this segment can hold, in the place of the `progress` that it no longer needs. */
static uint64_t pause_mark(const struct track *track)
{
    return hash_word(track->finished_ticks, track->identity.serial) | 1;
}

void segment_pause(struct track *track, enum seal_reason reason)
{
    if (track->chunk && !track->starved) {
        struct pool_segment *last =
            track->segment == track_stub(track) ? track->finished : track->segment;
        last->paused = true;
        segment_finish(track);
        last->progress = pause_mark(track);
        track->paused = last;
    }
    seal(track, reason);
}

static void end_pause(struct track *track)
{
    if (track->paused)
        atomic_compare_exchange_strong(&track->paused->progress, &(uint64_t){pause_mark(track)}, 0);
    track->paused = NULL;
}

static uint32_t listed_count(const struct track *track, uint32_t depth)
{
    return MIN(depth, MIN(LISTED_MAX, pool_of(track)->shape.chunk_size / LISTED_SHARE));
}

static uint32_t head_size(uint32_t listed)
{
    return (uint32_t)roundup(sizeof(struct pool_segment) + listed * sizeof(uint32_t), 8);
}

uint32_t segment_payload_limit(const struct track *track)
{
    return pool_of(track)->shape.chunk_size - head_size(listed_count(track, UINT32_MAX)) -
           LEAST_ROOM;
}

static bool claim_chunk(struct track *track, uint32_t room, struct pool_place *place)
{
    struct sink *sink = PEEK(track->sink);
    struct pool *pool = &sink->pool;
    struct pool_claim claim = {track->identity.serial, track->chunk_count, room,
                               track->writes_little};
    bool is_crowded = pool_is_crowded(pool);
    if (is_crowded)
        idle_free_chunks(sink, false);
    if (is_crowded || PEEK(pool->header->eviction.snapshot))
        sink_search_for_dead(sink, false);
    if (pool_claim(pool, &claim, place))
        return true;
    if (pool_has_ended(pool))
        return false;
    idle_free_chunks(sink, true);
    sink_search_for_dead(sink, true);
    return pool_claim(pool, &claim, place);
}

static bool find_place(struct track *track, uint32_t room, struct pool_place *place)
{
    struct sink *sink = PEEK(track->sink);
    if (track->chunk &&
        (*place = pool_place_after(&sink->pool, track->chunk, track->finished)).room >= room)
        return true;
    if (track->chunk)
        seal(track, SEAL_FULL);
    uint64_t start = ticks_now();
    bool claimed = claim_chunk(track, room, place);
    end_pause(track);
    if (ticks_now() - start > sink->clock.ticks_per_second && sink->pool.shape.flags & POOL_DRAINED)
        warning("a thread waited over a second for the recorder; the calls that were open then "
                "include that time");
    if (!claimed)
        return false;
    if (!track->is_fiber && (!*track->identity.name || start >= track->renamed_after)) {
        prctl(PR_GET_NAME, track->identity.name);
        track->renamed_after = start + fdr_clock_ticks(&sink->clock, NAME_LASTS_NS);
    }
    track->chunk = place->chunk;
    track->chunk_count++;
    POKE(sink->holders[place->chunk - sink->pool.header->table], track);
    return true;
}

static uint32_t read_cpu(struct track *track)
{
    track->cpu = *self.cpu;
    return (int32_t)track->cpu >= 0 ? track->cpu : (uint32_t)MAX(sched_getcpu(), 0);
}

static bool open_segment(struct track *track, uint32_t size)
{
    const struct sink *sink = PEEK(track->sink);
    uint32_t depth = track->logged_depth, listed = listed_count(track, depth);
    uint32_t records = head_size(listed);
    struct pool_place place;
    if (!find_place(track,
                    MIN(records + MAX(size, track->exit_room) + LEAST_ROOM / 2,
                        sink->pool.shape.chunk_size),
                    &place)) {
        track->starved = true;
        track->retry_ticks = ticks_now() + fdr_clock_ticks(&sink->clock, RETRY_NS);
        return false;
    }
    /* A track's segments leave no time out, so a window always finds its open calls. */
    uint64_t start = track->finished_ticks ? track->finished_ticks + 1 : event_ticks(track);
    *place.segment = (struct pool_segment){
        .progress = records + depth * PROGRESS_DEPTH,
        .last_ticks = start,
        .limit = place.room,
        .records = records,
        .sequence = track->sequence++,
        .start_ticks = start,
        .depth = depth,
        .listed = listed,
        .cpu = read_cpu(track),
        .is_nested = sink->pid_space != SPACE_HOME && sink->pid_space != SPACE_UNKNOWN,
        .lacks_waits = self.usage.is_refused,
        .naming = sink->naming_image,
        .thread = track->identity,
    };
    const struct frame *frames = PEEK(track->frames);
    for (uint32_t i = 0; i < listed; i++)
        place.segment->open_ids[i] = frame_open_id(&frames[i + 1], &frames[depth]);
    pool_publish(&place);
    track->segment = place.segment;
    track->noted_tid = 0;
    track->untimed_from = records;
    track->sample_at += (int32_t)records;
    if (sink->min_ticks)
        track->exit_room = sink->pool.shape.chunk_size / EARLY_EXIT_SHARE;
    return true;
}

bool segment_reserve(struct track *track, uint32_t size, struct step *step)
{
    if (track->starved)
        return false;
    size += (1 + track->is_fiber) * FDR_METADATA_SIZE;
    if (progress_end(PEEK(track->segment->progress)) + size > track->segment->limit) {
        segment_finish(track);
        if (!open_segment(track, size))
            return false;
    }
    *step = (struct step){.track = track, .segment = track->segment};
    step_load(step);
    step_set_clock(step, event_ticks(track));
    /* Another CPU's counter may lag a little, and a thread's time never runs backwards. */
    if ((int64_t)step->delta < 0) {
        step->now -= step->delta;
        step->delta = 0;
    }
    if (track->noted_tid != track->runner_tid) {
        track->noted_tid = track->runner_tid;
        *(struct fdr_tsc_wrap *)step_append(step, FDR_METADATA_SIZE) =
            fdr_note(step->now, FDR_NOTE_RUNNER, (uint32_t)track->runner_tid);
        step_take_delta(step);
        step_publish(step);
    }
    if (*self.cpu != track->cpu) {
        struct fdr_new_cpu *record = step_append(step, sizeof *record);
        *record = (struct fdr_new_cpu){
            .type = FDR_NEW_CPU, .cpu = (uint16_t)read_cpu(track), .ticks = step->now};
    } else if (step->delta > INT32_MAX) {
        struct fdr_tsc_wrap *record = step_append(step, sizeof *record);
        *record = fdr_note(step->now, FDR_NOTE_NONE, 0);
    } else {
        return true;
    }
    step_take_delta(step);
    step_publish(step);
    return true;
}
