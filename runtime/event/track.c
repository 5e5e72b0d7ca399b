#include "runtime/event/track.h"

#include "fdr/pool/members.h"
#include "runtime/os/memory.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { TRACK_SIZE = 1408, GROWTH = 4, LARGE_STACK = 1 << 15 };

struct track no_track;
THREAD_LOCAL struct self self = {.track = &no_track};

static struct track *_Atomic all_tracks;
static struct track *free_tracks;
static spin_lock free_tracks_lock;

struct track *tracks_first(void)
{
    return atomic_load(&all_tracks);
}

void track_use_stub(struct track *track, uint32_t depth)
{
    struct pool_segment *stub = track_stub(track);
    stub->start_ticks = UINT64_MAX;
    POKE(stub->progress, depth * PROGRESS_DEPTH);
    track->lean_end = 0;
    track->segment = stub;
}

static void set_capacity(struct track *track, size_t capacity)
{
    track->capacity = (uint32_t)capacity;
    track->full_progress = capacity * PROGRESS_DEPTH;
}

struct track *track_new(void)
{
    spin_take(&free_tracks_lock);
    struct track *track = free_tracks;
    if (track)
        free_tracks = track->next_free;
    spin_release(&free_tracks_lock);
    if (!track) {
        if (!(track = take_zeros(TRACK_SIZE)))
            return NULL;
        track->frames = (struct frame *)(track + 1);
        set_capacity(track, (TRACK_SIZE - sizeof *track) / sizeof(struct frame) - 2);
        PEEK(track->frames)->key = UINT64_MAX;
        track_use_stub(track, 0);
        track->next = tracks_first();
        while (!atomic_compare_exchange_weak(&all_tracks, &track->next, track))
            continue;
    }
    track->is_fiber = track->is_lane = false;
    track->runner_tid = track->noted_tid = 0;
    track->near = NEAR_BYTES;
    track->ended_below = 0;
    track->list = NULL;
    track->top_mark.track = track->base_mark.track = NULL;
    track->runner = &self;
    track->state = TRACK_RUNNING;
    return track;
}

/* An interrupted event, or a thread that looks for open ids, may still hold the old frames. */
bool track_grow(struct track *track, uint32_t depth)
{
    if (depth < track->capacity)
        return true;
    size_t capacity = MIN((size_t)track->capacity * GROWTH, PROGRESS_DEPTH_MAX);
    struct frame *frames = capacity > depth ? take_zeros((capacity + 2) * sizeof *frames) : NULL;
    if (!frames)
        return false;
    track->frames = memcpy(frames, PEEK(track->frames), (depth + 1ULL) * sizeof *frames);
    set_capacity(track, capacity);
    return true;
}

static void release_pin(struct pin *pin)
{
    /* An earlier pool may be gone, and a parent's pins are not its child's to lift. */
    if (pin->chunk && process.sink && pin->epoch == PEEK(*process.epoch))
        pin->chunk->pins--;
    pin->level = 0;
    pin->chunk = NULL;
    pin->sink = NULL;
}

void track_unpin(struct track *track, uint32_t level)
{
    for (struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
        if (pin->level >= level)
            release_pin(pin);
}

/* Handlers that never return leave their pins behind, so the oldest makes way. */
void track_pin(struct track *track)
{
    struct pin *oldest = track->pins;
    for (struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
        oldest = pin->level < oldest->level ? pin : oldest;
    release_pin(oldest);
    oldest->level = track->level;
    oldest->epoch = track->epoch;
    oldest->chunk = track->chunk;
    oldest->sink = PEEK(track->sink);
    if (oldest->chunk)
        oldest->chunk->pins++;
}

/* Forgets the sink without touching its pool, which may be gone. */
static void forget_sink(struct track *track)
{
    track_use_stub(track, 0);
    for (struct frame *frame = PEEK(track->frames) + 1; PEEK(frame->id); frame++)
        POKE(frame->id, 0);
    track->chunk = NULL;
    track->paused = NULL;
    track->epoch = EPOCH_FORKED;
    track->level = track->scopes = track->lost_calls = track->logged_depth = 0;
    track->finished_ticks = track->other_stack_size = track->fired_since = track->owed_ticks = 0;
    track->starved = track->may_be_in_step = track->was_parked = false;
    track->deferred = (struct waits){0};
    track->proved_short = track->search.tries = 0;
    track->fast = NULL;
}

static void use_sink(struct track *track, struct sink *sink)
{
    struct pool *pool = &sink->pool;
    bool resumed = track == self.home && self.epoch == sink->epoch;
    uint32_t serial = resumed ? self.serial : ++pool->header->members.last_serial;
    track->identity = (struct fdr_thread){serial, pool->image, sink->pid, gettid(), {0}};
    track->sequence = track->chunk_count = resumed ? self.sequence : 0;
    if (track == self.vfork_child) {
        track->identity.pid = getpid();
        track->identity.image = members_new_image(pool);
    } else if (track->is_fiber) {
        track->identity.tid = fdr_made_up_tid(track->is_lane, serial);
        memcpy(track->identity.name, track->is_lane ? "spans" : "fiber", sizeof "fiber");
    }
    track->exit_room = sizeof(struct fdr_function);
    track->writes_little = true;
    track->sample_at = 0;
    track->fast = sink->fast;
    track->lost_total = &pool->header->chunks.lost_calls;
    track->epoch = sink->epoch;
}

/* Whoever ends a recording waits for locked tracks before it frees anything, and sees this one or
 * has already hidden the sink from it. */
struct sink *track_lock(struct track *track)
{
    spin_take(&track->lock);
    track_forbid_lean(track);
    struct sink *sink = atomic_load(&process.sink);
    if (sink && track->epoch == sink->epoch)
        return sink;
    if (track->level && track->level <= self.level) {
        track->chunk = NULL;
        track_pin(track);
    }
    forget_sink(track);
    track->sink = sink;
    if (sink)
        use_sink(track, sink);
    return sink;
}

void track_free(struct track *track)
{
    forget_sink(track);
    track_unpin(track, 1);
    track->sink = NULL;
    if (track->capacity > LARGE_STACK) {
        size_t page = (size_t)getpagesize();
        madvise((char *)PEEK(track->frames) + page, track->capacity * sizeof(struct frame) - page,
                MADV_DONTNEED);
    }
    track->runner = NULL;
    track->state = TRACK_FREE;
    track_unlock(track);
    spin_take(&free_tracks_lock);
    track->next_free = free_tracks;
    free_tracks = track;
    spin_release(&free_tracks_lock);
}

void tracks_for_each_open_id(void (*visit)(uint32_t id))
{
    FOR_EACH_TRACK(track) {
        uint32_t id;
        for (const struct frame *frame = atomic_load(&track->frames) + 1; (id = frame_id(frame));
             frame++)
            visit(id);
    }
}

bool tracks_add_name(struct sink *sink, uint32_t type, void *head, size_t head_size,
                     size_t image_offset, const char *text)
{
    spin_take(&sink->naming_lock);
    bool added = naming_add(&sink->pool, &sink->naming, type, head, head_size, image_offset, text);
    if (sink->naming_image != sink->naming.image) {
        sink->naming_image = sink->naming.image;
        FOR_EACH_TRACK(track) {
            spin_take(&track->lock);
            if (track->epoch == sink->epoch)
                track->segment->naming = sink->naming.image;
            track_unlock(track);
        }
    }
    spin_release(&sink->naming_lock);
    return added;
}

void tracks_unlock_after_fork(void)
{
    spin_release(&free_tracks_lock);
    FOR_EACH_TRACK(track)
        if (track->lock)
            track_unlock(track);
}
