#include "runtime/event/slow/span.h"

#include "runtime/event/own_work.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/slow/thread.h"
#include "runtime/os/memory.h"

/* A program may forget to end its spans, so past this many, open ones give way in turn. */
enum { LANES_MAX = 1 << 18 };

/* A handle holds its lane's number, and above that a count that is never repeated. */
struct lane {
    struct track *track;
    uint64_t handle; /* Of its open span; 0 while it is free or being written. */
    struct lane *next_free;
};

static struct {
    spin_lock lock;
    struct lane *lanes, *free;
    uint32_t count, next_to_give_way;
    uint64_t begun;
} all;

struct beginning {
    struct event event;
    uint64_t handle;
};

static struct lane *new_lane(void)
{
    if (!all.lanes)
        all.lanes = map_zeros(LANES_MAX * sizeof *all.lanes);
    struct track *track = all.lanes ? track_new() : NULL;
    if (!track)
        return NULL;
    track->is_fiber = track->is_lane = true;
    track->runner = NULL;
    track->state = TRACK_PARKED; /* Only the slow path writes to it. */
    track->stack_top = 0;
    PEEK(track->frames)->key = UINT64_MAX;
    all.lanes[all.count] = (struct lane){.track = track};
    return &all.lanes[all.count++];
}

static struct lane *take_lane(void)
{
    struct lane *lane = all.free;
    if (lane) {
        all.free = lane->next_free;
        return lane;
    }
    if (all.count < LANES_MAX)
        return new_lane();
    /* Each thread writes to at most one. */
    while (!(lane = &all.lanes[all.next_to_give_way++ % LANES_MAX])->handle)
        continue;
    lane->handle = 0;
    return lane;
}

static void record_on_lane(const struct lane *lane, const struct event *event)
{
    if (!self.cpu)
        thread_meet();
    track_set_runner(lane->track);
    lane->track->level = 0; /* No step has been interrupted. */
    record_on_track(lane->track, event);
}

static int begin(void *pointer)
{
    struct beginning *beginning = pointer;
    process_adopt_fork();
    spin_take(&all.lock);
    struct lane *lane = take_lane();
    spin_release(&all.lock);
    if (!lane) {
        record_on_track(NULL, &beginning->event);
        return 0;
    }
    if (track_has_open_calls(lane->track))
        record_on_lane(lane, &(struct event){.kind = EVENT_UNWOUND, .frame = UINTPTR_MAX});
    record_on_lane(lane, &beginning->event);
    spin_take(&all.lock);
    beginning->handle = lane->handle = ++all.begun * LANES_MAX + (uint64_t)(lane - all.lanes);
    spin_release(&all.lock);
    return 0;
}

uint64_t span_begin(uint32_t id, const struct payload *detail)
{
    struct beginning beginning = {{.kind = EVENT_SCOPE_BEGIN, .id = id, .payload = detail}, 0};
    own_work(begin, &beginning);
    return beginning.handle;
}

static int end(void *pointer)
{
    uint64_t handle = *(const uint64_t *)pointer;
    process_adopt_fork();
    spin_take(&all.lock);
    struct lane *lane = handle % LANES_MAX < all.count ? &all.lanes[handle % LANES_MAX] : NULL;
    bool is_open = lane && lane->handle == handle;
    if (is_open)
        lane->handle = 0;
    spin_release(&all.lock);
    if (!is_open)
        return 0;
    record_on_lane(lane, &(struct event){.kind = EVENT_SCOPE_END});
    spin_take(&all.lock);
    lane->next_free = all.free;
    all.free = lane;
    spin_release(&all.lock);
    return 0;
}

void span_end(uint64_t handle)
{
    if (handle && !self.muted)
        own_work(end, &handle);
}

void spans_forget_all(void)
{
    all.count = 0;
    all.free = NULL;
    spin_release(&all.lock);
}
