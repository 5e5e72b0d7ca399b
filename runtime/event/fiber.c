#include "runtime/event/fiber.h"

#include "runtime/event/segment.h"
#include "runtime/event/trigger.h"
#include "runtime/os/own_work.h"
#include "runtime/session/session.h"

#include <string.h>

/* Nothing tells that a suspended fiber will never run again, so past this many, old ones give way.
 */
enum { FIBERS_MAX = 4096, CHUNK_SHARE = 4 };

/* Above every tid that Linux gives out. */
enum { FIRST_FIBER_TID = 1 << 22 };

static struct track *_Atomic fibers[FIBERS_MAX];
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

static bool find_slot(struct track *track)
{
    for (uint32_t tries = 0; tries < 2 * FIBERS_MAX; tries++) {
        struct track *_Atomic *slot = &fibers[next_slot++ % FIBERS_MAX];
        struct track *old = *slot, *none = NULL;
        if (old && fiber_count >= FIBERS_MAX && fiber_take(old)) {
            if (old->slot == slot)
                track_release(old);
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
    if (track || !(track = track_new()))
        return track;
    track->is_fiber = true;
    if (find_slot(track))
        return track;
    track_release(track);
    return NULL;
}

void fiber_name(struct fdr_thread *identity)
{
    identity->tid = (int32_t)(FIRST_FIBER_TID + identity->serial % (INT32_MAX - FIRST_FIBER_TID));
    memcpy(identity->name, "fiber", sizeof "fiber");
}

/* Suspended fibers must not hold all the chunks. One that a trigger watches keeps its claim to its
 * history. */
static int spare_chunk(void *track)
{
    if (track_lock(track))
        segment_pause(track, !trigger_watched_since(track));
    track_unlock(track);
    return 0;
}

static int release(void *track)
{
    track_release(track);
    return 0;
}

/* Fibers that have no open call share a track, one after another. */
static void set_aside(struct track *track)
{
    if (!self.idle_fiber && !track_depth(track))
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
    bool is_idle = track && track->is_fiber && !track_depth(track) && !parked.level;
    if (track && track->is_fiber && !is_idle && !parked.level &&
        fiber_count > track->chunk_total / CHUNK_SHARE)
        own_work(spare_chunk, track);
    /* A signal in between finds one track or the other, and either will do. */
    self.on_fiber = true;
    self.current = NULL;
    self.track = &no_track;
    self.level = 0;
    if (is_idle) {
        set_aside(track);
    } else if (track) {
        parked.track = track;
        parked.tenancy = track->tenancy;
        track->state = TRACK_PARKED;
    }
    return parked;
}

void fiber_resume(struct parked parked)
{
    if (self.muted)
        return;
    struct track *track = parked.track, *left = self.current;
    if (track && (PEEK(track->tenancy) != parked.tenancy || !fiber_take(track)))
        track = NULL;
    if (!self.cpu)
        track_meet_thread();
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
