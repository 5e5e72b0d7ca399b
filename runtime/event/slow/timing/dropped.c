#include "runtime/event/slow/timing/dropped.h"

#include "runtime/event/slow/missed_calls.h"

enum { TRIES = 64 };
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
        missed_calls_ask(track, switch_start, ticks_now(), TRIES);
        track_unlock(track);
    }
}
