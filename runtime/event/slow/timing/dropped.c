#include "runtime/event/slow/timing/dropped.h"

#include "runtime/event/chain.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/stacks/callers.h"

#include <sys/param.h>

enum { CALLS_MAX = 32, WALK_MAX = 1024, TRIES = 64 };
enum { AGAIN = 4 }; /* A call is searched again once it is so many times as old. */

/* It reads frames that their thread may be changing; a wrong answer only costs time. */
static uint64_t overdue_start(const struct sink *sink, const struct track *track, uint32_t part,
                              uint64_t now)
{
    uint32_t id;
    for (const struct frame *frame = PEEK(track->frames) + 1; (id = frame_id(frame)); frame++) {
        uint32_t flags = PEEK(process.ids[id]);
        uint64_t start = *(const volatile uint64_t *)&frame->start;
        if (flags & ID_WATCHED &&
            (start > track->search.last || now - start > AGAIN * (track->search.last - start)) &&
            start + sink->trigger_ticks[flags >> ID_TRIGGER_SHIFT] / part <= now)
            return start;
    }
    return 0;
}

bool dropped_choose_tracks(const struct sink *sink, uint32_t part)
{
    bool any = false;
    uint64_t now = ticks_now();
    FOR_EACH_TRACK(track) {
        bool runs = track->state == TRACK_RUNNING && !track->is_lane;
        uint64_t start = runs ? overdue_start(sink, track, part, now) : 0;
        any |= track->search.is_chosen = start;
        if (start)
            track->search.last = now;
    }
    return any;
}

void dropped_ask(uint64_t switch_start)
{
    FOR_EACH_TRACK(track) {
        if (!track->search.is_chosen)
            continue;
        spin_take(&track->lock);
        track->search.switch_start = switch_start;
        track->search.on_since = ticks_now();
        track->search.tries = TRIES;
        track->unrecorded_below = 0;
        track_forbid_lean(track);
        track_unlock(track);
    }
}

/* The outermost ones, if there are too many. */
struct calls {
    struct call {
        uint64_t key;
        uint32_t id;
    } items[CALLS_MAX];
    uint32_t count;
};

static void add(struct calls *calls, uint32_t id, uint64_t key)
{
    if (id)
        calls->items[calls->count++ % CALLS_MAX] = (struct call){key, id};
}

/* Those within the top frame, as far as the unwind tables lead. */
static void find_callers(const struct track *track, uintptr_t frame, uint64_t top,
                         struct calls *calls)
{
    struct callers walk;
    callers_start(&walk, frame);
    for (int left = WALK_MAX; left && callers_next(&walk) && track_key(track, walk.frame) < top;
         left--)
        add(calls, targets_find(walk.function) % ID_LIMIT, track_key(track, walk.frame));
}

/* Its note says that it began earlier than its entry. */
static void push(struct track *track, struct call call)
{
    struct step step;
    if (!track_grow(track, track_depth(track)) ||
        !segment_reserve(track, FDR_METADATA_SIZE + sizeof(struct fdr_function), &step) ||
        !step_claim_frame(&step, call.id))
        return;
    step_write_note(&step, FDR_NOTE_CARRIED, 1);
    step_push_call(&step, call.id, call.key, NULL);
    step.top->to = 0; /* So that it cannot be taken back from its note. */
    step_publish(&step);
}

void dropped_search(struct track *track, uint32_t id, uintptr_t frame, bool is_end, struct gap *gap)
{
    if (!track->search.tries)
        return;
    track->search.tries--;
    const struct frame *top = track_top(track);
    uint64_t key = track_key(track, frame);
    /* Calls that began during the switching lie above those that are sought. */
    if (!id || key >= top->key || top->start >= track->search.switch_start)
        return;
    track->search.tries = 0;
    struct calls calls = {0};
    add(&calls, is_end ? id : 0, key);
    find_callers(track, frame, top->key, &calls);
    if (!calls.count)
        return;
    /* Had one of them begun since then, that would have been an event. */
    uint64_t since = MIN(MAX(track->search.on_since, gap->start), gap->end);
    gap_write(track, gap, since);
    track->exit_ticks = since;
    for (uint32_t back = 1; back <= MIN(calls.count, CALLS_MAX); back++)
        push(track, calls.items[(calls.count - back) % CALLS_MAX]);
}
