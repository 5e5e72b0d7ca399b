#include "runtime/event/stacks/fibers.h"

#include "fdr/base/hash.h"
#include "runtime/os/memory.h"

/* Nothing tells that a suspended fiber will never run again, so past this many the oldest gives
 * way. */
enum { PARKED_MAX = 1 << 18, BUCKETS = PARKED_MAX };

LIST_HEAD(bucket, stack_mark);

/* The lock comes before a track's. */
static struct {
    spin_lock lock;
    struct bucket *buckets; /* The marks of parked tracks, by their address. */
    struct track_list parked, running;
    uint32_t parked_count;
} all = {.parked = TAILQ_HEAD_INITIALIZER(all.parked),
         .running = TAILQ_HEAD_INITIALIZER(all.running)};

static struct bucket *bucket_of(uintptr_t address)
{
    return &all.buckets[hash_word(0, address / NEAR_BYTES) % BUCKETS];
}

static void add_mark(struct track *track, struct stack_mark *mark, uintptr_t address)
{
    *mark = (struct stack_mark){.address = address, .track = track};
    LIST_INSERT_HEAD(bucket_of(address), mark, in_bucket);
}

static void remove_mark(struct stack_mark *mark)
{
    if (mark->track)
        LIST_REMOVE(mark, in_bucket);
    mark->track = NULL;
}

static void join(struct track_list *list, struct track *track)
{
    TAILQ_INSERT_TAIL(track->list = list, track, in_list);
    all.parked_count += list == &all.parked;
}

static struct track *take(struct track *track)
{
    struct self *runner = track->runner;
    track->runner = &self;
    track->state = TRACK_RUNNING;
    /* After `runner`; track_show_current() has the other order. That thread still exists, as it
     * leaves the list before it ends. */
    if (track->list == &all.running && runner != &self)
        runner->track = &no_track;
    if (track->list)
        TAILQ_REMOVE(track->list, track, in_list);
    all.parked_count -= track->list == &all.parked;
    track->list = NULL;
    remove_mark(&track->top_mark);
    remove_mark(&track->base_mark);
    return track;
}

static struct track *nearest_parked(uintptr_t address, uintptr_t reach)
{
    struct track *nearest = NULL;
    for (uintptr_t at = address; all.buckets && at < address + reach + NEAR_BYTES;
         at += NEAR_BYTES) {
        const struct stack_mark *mark;
        LIST_FOREACH(mark, bucket_of(at), in_bucket)
        {
            if (mark == &mark->track->top_mark && mark->address - address <= reach) {
                nearest = mark->track;
                reach = mark->address - address;
            }
        }
    }
    return nearest;
}

struct track *fibers_take_near(uintptr_t address, uintptr_t reach, accepts_top *accepts,
                               const void *context)
{
    if (!PEEK(process.has_fibers))
        return NULL;
    spin_take(&all.lock);
    struct track *track = nearest_parked(address, reach);
    bool accepted = track && (!accepts || accepts(track->top_mark.address - address,
                                                  track->top_function, context));
    track = accepted ? take(track) : NULL;
    spin_release(&all.lock);
    return track;
}

static struct track *find_at(uintptr_t frame)
{
    struct track *track = nearest_parked(frame, NEAR_BYTES);
    if (track && (track->top_mark.address == frame || !track->top_is_call))
        return track;
    const struct stack_mark *mark = all.buckets ? LIST_FIRST(bucket_of(frame)) : NULL;
    for (; mark; mark = LIST_NEXT(mark, in_bucket))
        if (mark->address == frame)
            return mark->track;
    /* At most one for each thread. Its frames may be changing, but not the place of its stack. */
    TAILQ_FOREACH(track, &all.running, in_list)
    {
        if (track->runner != &self && track_begins_at(track, frame))
            return track;
    }
    return NULL;
}

struct track *fibers_take_at(uintptr_t frame)
{
    if (!PEEK(process.has_fibers))
        return NULL;
    spin_take(&all.lock);
    struct track *track = find_at(frame);
    track = track ? take(track) : NULL;
    spin_release(&all.lock);
    return track;
}

bool fibers_take(struct track *track)
{
    spin_take(&all.lock);
    bool is_ours = track->runner == &self || track == self.home;
    if (is_ours)
        take(track);
    spin_release(&all.lock);
    return is_ours;
}

void fibers_show_running(struct track *track)
{
    spin_take(&all.lock);
    join(&all.running, track);
    spin_release(&all.lock);
}

static struct track *park(struct track *track)
{
    if (!all.buckets)
        all.buckets = map_zeros(BUCKETS * sizeof *all.buckets);
    if (all.buckets && track_has_open_calls(track))
        add_mark(track, &track->top_mark, track->top_mark.address);
    if (all.buckets && track->is_fiber)
        add_mark(track, &track->base_mark, track->stack_base);
    if (track->is_fiber)
        join(&all.parked, track);
    track->state = TRACK_PARKED;
    return all.parked_count > PARKED_MAX ? take(TAILQ_FIRST(&all.parked)) : NULL;
}

struct track *fibers_park(struct track *track, bool (*prepare)(struct track *))
{
    spin_take(&all.lock);
    if (track->runner != &self)
        track = NULL;
    else if (prepare(take(track)))
        track = park(track);
    spin_release(&all.lock);
    return track;
}

void fibers_forget_all(void)
{
    if (all.buckets)
        munmap(all.buckets, BUCKETS * sizeof *all.buckets);
    all.buckets = NULL;
    all.parked_count = 0;
    TAILQ_INIT(&all.parked);
    TAILQ_INIT(&all.running);
    spin_release(&all.lock);
}
