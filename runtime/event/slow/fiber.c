#include "runtime/event/slow/fiber.h"

#include "fdr/base/sparse.h"
#include "runtime/event/own_work.h"
#include "runtime/event/slow/thread.h"

#include <sys/mman.h>

/* Nothing tells that a suspended fiber will never run again, so past this many, old ones give way.
 */
enum { FIBERS_MAX = 1 << 18 };

static struct track *_Atomic *_Atomic fibers;
static _Atomic uint32_t next_slot, fiber_count;

bool fiber_take(struct track *track)
{
    uint32_t parked = TRACK_PARKED;
    return atomic_compare_exchange_strong(&track->state, &parked, TRACK_RUNNING);
}

void fiber_forget(struct track *track)
{
    if (track->slot) {
        *track->slot = NULL;
        fiber_count--;
    }
    track->slot = NULL;
}

static bool has_slots(void)
{
    size_t size = FIBERS_MAX * sizeof *fibers;
    struct track *_Atomic *none = NULL;
    void *slots = fibers ? NULL : sparse_map(size, SPARSE_ZEROS);
    if (slots && slots != MAP_FAILED && !atomic_compare_exchange_strong(&fibers, &none, slots))
        munmap(slots, size);
    return fibers;
}

static bool find_slot(struct track *track)
{
    for (uint32_t tries = 0; tries < 2 * FIBERS_MAX; tries++) {
        struct track *_Atomic *slot = &fibers[next_slot++ % FIBERS_MAX];
        struct track *old = *slot, *none = NULL;
        if (old && fiber_count >= FIBERS_MAX && fiber_take(old)) {
            if (old->slot == slot)
                thread_release(old);
            else
                old->state = TRACK_PARKED;
        }
        if (atomic_compare_exchange_strong(slot, &none, track)) {
            track->slot = slot;
            fiber_count++;
            return true;
        }
    }
    return false;
}

struct track *fiber_track(void)
{
    struct track *track = self.idle_fiber;
    self.idle_fiber = NULL;
    if (track || !(track = thread_new_track()))
        return track;
    track->is_fiber = true;
    if (has_slots() && find_slot(track))
        return track;
    thread_release(track);
    return NULL;
}

static int release(void *track)
{
    thread_release(track);
    return 0;
}

/* Fibers that have no open call share a track, one after another. */
static void set_aside(struct track *track)
{
    if (!self.idle_fiber && !track_has_open_calls(track))
        self.idle_fiber = track;
    else
        own_work(release, track);
}

struct parked fiber_suspend(void)
{
    struct track *track = self.current;
    struct parked parked = {.level = self.level, .on_fiber = self.on_fiber};
    if (self.muted)
        return parked;
    bool is_idle = track && track->is_fiber && !track_has_open_calls(track) && !parked.level;
    if (track && parked.level)
        track->may_be_in_step = true;
    /* A signal in between finds one track or the other, and either will do. */
    self.on_fiber = true;
    self.current = NULL;
    self.track = &no_track;
    self.level = 0;
    if (is_idle) {
        set_aside(track);
    } else if (track) {
        parked.track = track;
        parked.times_freed = track->times_freed;
        track->state = TRACK_PARKED;
    }
    return parked;
}

void fiber_resume(struct parked parked)
{
    if (self.muted)
        return;
    struct track *track = parked.track, *left = self.current;
    if (track && (PEEK(track->times_freed) != parked.times_freed || !fiber_take(track)))
        track = NULL;
    if (!self.cpu)
        thread_meet();
    if (track)
        track->runner = &self;
    self.on_fiber = parked.on_fiber;
    self.current = track;
    self.level = parked.level;
    track_show_current();
    /* What ran before has returned from its last call, or has left by setcontext(). */
    if (left && left != self.home)
        set_aside(left);
}
