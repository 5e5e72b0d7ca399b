#include "runtime/event/segment.h"

#include "fdr/pool/eviction.h"
#include "runtime/event/trigger.h"
#include "runtime/session/session.h"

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
    return &PEEK(track->session)->pool;
}

void segment_use_stub(struct track *track, uint32_t depth)
{
    struct pool_segment *stub = track_stub(track);
    stub->start_ticks = UINT64_MAX;
    POKE(stub->progress, depth * PROGRESS_DEPTH);
    track->segment = stub;
}

void segment_finish(struct track *track)
{
    struct pool_segment *segment = track->segment;
    if (segment == track_stub(track))
        return;
    uint64_t progress = PEEK(segment->progress);
    /* To readers, the time until which this segment tells the whole truth. */
    segment->last_ticks = track->finished_ticks = MAX(ticks_now(), segment->last_ticks);
    atomic_store_explicit(&segment->final, progress, memory_order_release);
    track->finished = segment;
    track->logged_depth = progress_depth(progress);
    segment_use_stub(track, track->logged_depth);
}

static void seal(struct track *track, bool left)
{
    segment_finish(track);
    if (!track->chunk) {
        if (left)
            pool_end_thread(pool_of(track), track->identity.serial);
        return;
    }
    if (PEEK(process.trigger_ticks) != UINT64_MAX)
        pool_hold(pool_of(track), track->identity.serial, left ? 0 : trigger_watched_since(track));
    if (left && !track->is_fiber)
        prctl(PR_GET_NAME, track->finished->thread.name);
    pool_seal(pool_of(track), track->chunk, left);
    track->chunk = NULL;
}

void segment_pause(struct track *track, bool left)
{
    if (track->chunk && !track->starved)
        (track->segment == track_stub(track) ? track->finished : track->segment)->paused = true;
    seal(track, left);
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

static bool find_place(struct track *track, uint32_t room, struct pool_place *place)
{
    struct session *session = PEEK(track->session);
    if (track->chunk &&
        (*place = pool_place_after(&session->pool, track->chunk, track->finished)).room >= room)
        return true;
    seal(track, false);
    struct pool_claimant claimant = {track->identity.serial, track->chunk_count,
                                     session->recorder_sees_pids ? session->pid : 0, room};
    if (!pool_claim(&session->pool, &claimant, place))
        return false;
    if (!track->is_fiber &&
        (!*track->identity.name || track->finished_ticks >= track->renamed_after)) {
        prctl(PR_GET_NAME, track->identity.name);
        track->renamed_after =
            track->finished_ticks + fdr_clock_ticks(&session->clock, NAME_LASTS_NS);
    }
    track->chunk = place->chunk;
    track->chunk_count++;
    return true;
}

static uint32_t read_cpu(struct track *track)
{
    track->cpu = *self.cpu;
    return (int32_t)track->cpu >= 0 ? track->cpu : (uint32_t)MAX(sched_getcpu(), 0);
}

static bool open_segment(struct track *track, uint32_t size)
{
    const struct session *session = PEEK(track->session);
    uint32_t depth = track->logged_depth, listed = listed_count(track, depth);
    uint32_t records = head_size(listed);
    struct pool_place place;
    if (!find_place(track,
                    MIN(records + MAX(size, track->exit_room) + LEAST_ROOM / 2,
                        session->pool.shape.chunk_size),
                    &place)) {
        session_check_recorder(session);
        track->starved = true;
        track->retry_ticks = ticks_now() + fdr_clock_ticks(&session->clock, RETRY_NS);
        return false;
    }
    uint64_t start = MAX(ticks_now(), track->finished_ticks + 1);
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
        .thread = track->identity,
    };
    const struct frame *frames = PEEK(track->frames);
    for (uint32_t i = 0; i < listed; i++)
        place.segment->open_ids[i] = frame_id(&frames[i + 1]);
    pool_publish(&place);
    track->segment = place.segment;
    if (session->min_ticks)
        track->exit_room = session->pool.shape.chunk_size / EARLY_EXIT_SHARE;
    return true;
}

bool segment_reserve(struct track *track, uint32_t size, struct step *step)
{
    if (track->starved)
        return false;
    size += FDR_METADATA_SIZE;
    if (progress_end(PEEK(track->segment->progress)) + size > track->segment->limit) {
        segment_finish(track);
        if (!open_segment(track, size))
            return false;
    }
    *step = (struct step){.track = track, .segment = track->segment};
    step_load(step);
    step_read_clock(step);
    /* Another CPU's counter may lag a little, and a thread's time never runs backwards. */
    if ((int64_t)step->delta < 0) {
        step->now -= step->delta;
        step->delta = 0;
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
