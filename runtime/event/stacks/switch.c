#include "runtime/event/stacks/switch.h"

#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/shadow.h"
#include "runtime/event/slow/thread.h"
#include "runtime/event/slow/timing/gap.h"
#include "runtime/event/stacks/callers.h"
#include "runtime/event/stacks/fibers.h"
#include "runtime/event/stacks/reach.h"

#include <signal.h>

enum {
    SIGNAL_FRAME_MAX = 16 << 10,
    /* A stack within a thread's own is noticed by an event this near its start. */
    INNER_START_MAX = 4 << 10,
    THREAD_START_MAX = 64,
};

struct top {
    uint64_t key;
    uint32_t function;
    bool is_call; /* Or else only scopes are open, whose place is a guess. */
};

/* The lock keeps idle.c from changing the segment. */
static struct top top_of(struct track *track)
{
    spin_take(&track->lock);
    const struct frame *floor = PEEK(track->frames), *frame = floor + track_depth(track);
    struct top top = {frame->key, frame_function(frame), frame->key != floor->key};
    track_unlock(track);
    return top;
}

static bool has_call_at(struct track *track, uintptr_t frame)
{
    uint64_t key = track_key(track, frame);
    spin_take(&track->lock);
    const struct frame *frames = PEEK(track->frames);
    bool found = key < frames->key && frames[shadow_depth_above(track, key - 1)].key == key;
    track_unlock(track);
    return found;
}

static uint32_t function_of(const struct event *event)
{
    return event->kind == EVENT_ENTRY ? event->id : 0;
}

static bool begins_something(const struct event *event)
{
    return event->kind == EVENT_ENTRY || event->kind == EVENT_SCOPE_BEGIN ||
           event->kind == EVENT_PAYLOAD;
}

static bool is_on_own_stack(uintptr_t frame)
{
    return track_key(self.home, frame) >= self.home->lowest_key;
}

static bool is_on_signal_stack(uintptr_t frame)
{
    stack_t stack;
    return !sigaltstack(NULL, &stack) && !(stack.ss_flags & SS_DISABLE) &&
           frame - (uintptr_t)stack.ss_sp <= stack.ss_size;
}

static bool prepare_to_park(struct track *track)
{
    /* A signal handler has switched. The event that it interrupted ends at any time, or never. */
    spin_take(&track->lock);
    if (track->level && track->level <= self.level && process.sink == track->sink) {
        track_pin(track);
        segment_finish(track);
        track->level = 0;
    }
    track_unlock(track);
    struct top top = top_of(track);
    track->top_mark.address = top.key + track->stack_top;
    track->top_function = top.function;
    track->top_is_call = top.is_call;
    return !track->is_fiber || track_has_open_calls(track);
}

void switch_away(void)
{
    if (self.current)
        gap_before_parking(self.current);
    struct track *track = self.current ? fibers_park(self.current, prepare_to_park) : NULL;
    self.current = NULL;
    /* Fibers that have no open call share a track, one after another. */
    if (track && !self.idle_fiber && !track_has_open_calls(track))
        self.idle_fiber = track;
    else if (track)
        thread_release(track);
}

/* Such a stack may begin just below a frame of the thread, so that nearness proves nothing. */
static void note_inner_stack(const struct track *fiber)
{
    struct track *home = self.home;
    uint64_t low = track_key(home, fiber->lowest_key - NEAR_BYTES);
    uint64_t high = track_key(home, fiber->stack_base);
    home->inner_low = home->near ? low : MIN(home->inner_low, low);
    home->inner_high = home->near ? high : MAX(home->inner_high, high);
    home->near = 0;
}

/* For a track that this thread has taken. */
static struct track *switch_to(struct track *track)
{
    if (track == self.current)
        return track;
    switch_away();
    if (track->is_fiber)
        track_set_runner(track);
    if (track->is_fiber && is_on_own_stack(track->stack_base))
        note_inner_stack(track);
    if (track != self.home && !self.ending)
        fibers_show_running(track);
    return self.current = track;
}

static struct track *switch_to_home(void)
{
    if (self.current != self.home)
        fibers_take(self.home);
    return switch_to(self.home);
}

static struct track *switch_to_new_fiber(uintptr_t frame, uintptr_t base)
{
    process.has_fibers = true;
    switch_away();
    struct track *track = self.idle_fiber ? self.idle_fiber : track_new();
    self.idle_fiber = NULL;
    if (!track)
        return NULL;
    track->is_fiber = true;
    track->stack_top = 0;
    track->stack_base = base;
    track->lowest_key = frame;
    stack_move_floor(track, PEEK(track->frames), frame);
    return switch_to(track);
}

/* The calls that the walk passes without meeting them have been unwound, or their stack has been
 * given to another fiber. */
static void find_ended_calls(struct track *track, uintptr_t frame)
{
    struct callers walk;
    callers_start(&walk, frame);
    bool is_met = has_call_at(track, walk.frame);
    while (!is_met && callers_next(&walk))
        is_met = has_call_at(track, walk.frame);
    track->ended_below = MIN(track_key(track, walk.frame) + !is_met, PEEK(track->frames)->key);
}

static bool is_start(const struct callers *walk)
{
    return walk->end == CALLERS_BARE_END || walk->end == CALLERS_DECLARED_END;
}

static bool is_thread_start(const struct callers *walk)
{
    uintptr_t *start = &self.home->stack_base;
    if (walk->end == CALLERS_DECLARED_END)
        *start = MAX(*start, walk->frame);
    return *start && walk->frame + THREAD_START_MAX >= *start;
}

/* No caller has a frame that is known. */
static struct track *switch_at_end(const struct event *event, const struct callers *walk)
{
    bool is_own = is_on_own_stack(event->frame);
    if (!is_start(walk)) {
        uintptr_t reach = walk->end == CALLERS_SIGNAL ? SIGNAL_FRAME_MAX : NEAR_BYTES;
        struct track *current = self.current;
        uintptr_t distance =
            current ? top_of(current).key - track_key(current, walk->frame) : UINTPTR_MAX;
        struct track *track = fibers_take_near(walk->frame, MIN(reach, distance), NULL, NULL);
        if (track || distance <= reach)
            return switch_to(track ? track : current);
    }
    if (is_own && (!is_start(walk) || is_thread_start(walk)))
        return switch_to_home();
    return begins_something(event) ? switch_to_new_fiber(event->frame, walk->frame) : NULL;
}

/* A local array may end at the address of the frame that holds it, and a fiber's first frame then
 * has that address too. It is told by having no caller, and is taken to lie just below. */
static void set_first_frame_apart(struct callers *walk, const struct event *event)
{
    if (walk->frame == event->frame || !has_call_at(self.home, walk->frame))
        return;
    struct callers next = *walk;
    if (!callers_next(&next) && is_start(&next)) {
        walk->frame--;
        walk->end = next.end;
    }
}

static struct track *switch_by_callers(const struct event *event)
{
    struct track *current = self.current, *track = NULL;
    bool is_likely_own = stack_holds(self.home, 0, track_key(self.home, event->frame));
    struct callers walk;
    callers_start(&walk, event->frame);
    do {
        if (is_on_own_stack(walk.frame))
            set_first_frame_apart(&walk, event);
        if (current && (has_call_at(current, walk.frame) ||
                        (current->is_fiber && track_begins_at(current, walk.frame))))
            track = current;
        else
            track = fibers_take_at(walk.frame);
        if (!track && is_likely_own && walk.frame - event->frame > INNER_START_MAX)
            return switch_to_home();
    } while (!track && callers_next(&walk));
    if (!track)
        return switch_at_end(event, &walk);
    switch_to(track);
    struct top top = top_of(track);
    if (top.is_call && top.key != track_key(track, walk.frame))
        find_ended_calls(track, event->frame);
    return track;
}

/* Spares the next such event a walk. */
static void learn(struct track *track, const struct event *event)
{
    uint64_t key = track_key(track, event->frame);
    if (track->is_fiber)
        track->lowest_key = MIN(track->lowest_key, key);
    else if (is_in_inner_stack(track, key) && key >= track->inner_low + NEAR_BYTES)
        track->near = NEAR_BYTES; /* The thread has that memory back. */
    if (!track->ended_below && (!track->is_fiber || track_has_open_calls(track)))
        pair_note(top_of(track).function, function_of(event));
}

static bool is_sure_of_top(uintptr_t distance, uint32_t function, const void *pointer)
{
    const struct event *event = pointer;
    return !distance || pair_is_known(function, function_of(event));
}

/* The ways that need no walk. */
static struct track *switch_quickly(const struct event *event)
{
    struct track *current = self.current;
    uintptr_t frame = event->frame, distance = UINTPTR_MAX;
    if (current) {
        struct top top = top_of(current);
        uint64_t key = track_key(current, frame);
        if (event->kind == EVENT_JUMP)
            return stack_holds(current, top.key, key) ? current : NULL;
        distance = top.key - key;
        bool holds = distance <= NEAR_BYTES
                         ? !is_in_inner_stack(current, key)
                         : current->is_fiber && stack_holds(current, top.key, key);
        if (!distance ||
            (holds && (!self.has_switched || is_sure_of_top(distance, top.function, event))))
            return current;
    }
    struct track *track = fibers_take_near(frame, MIN(distance, NEAR_BYTES), is_sure_of_top, event);
    if (track)
        return switch_to(track);
    if (stack_holds(self.home, 0, track_key(self.home, frame)) &&
        (!begins_something(event) || pair_is_known(top_of(self.home).function, function_of(event))))
        return switch_to_home();
    return NULL;
}

struct track *switch_to_stack(const struct event *event)
{
    if (!event->frame || self.is_in_init)
        return self.current ? self.current : switch_to_home();
    if (event->kind == EVENT_JUMP)
        return self.current ? switch_quickly(event) : NULL;
    struct track *track = switch_quickly(event);
    /* A handler on the alternate stack nests within what it interrupts. */
    if (!track && is_on_signal_stack(event->frame))
        return self.current ? self.current : switch_to_home();
    if (!track && (track = switch_by_callers(event)))
        learn(track, event);
    self.has_switched &= !track;
    return track;
}

void switch_settle(struct track *track, uint64_t key)
{
    if (track->ended_below)
        shadow_abandon(track, shadow_depth_above(track, track->ended_below - 1));
    track->ended_below = 0;
    struct frame *floor = PEEK(track->frames), *top = floor + track_depth(track);
    if (top->key == floor->key ||
        (key >= floor->key && !is_on_signal_stack(key + track->stack_top)))
        stack_move_floor(track, top, key);
}
