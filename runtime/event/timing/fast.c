#include "runtime/event/timing/fast.h"

#include <sys/param.h>

enum {
    SCORE_PROVEN = 6,
    SCORE_MAX = 12,
    LONG_CALL_PENALTY = 4,
    HOT_PART = 10, /* A function is hot while its samples are within this part of a second. */
    SUSPECT_DOUBLINGS = 3, /* Until a suspect may stay timed for a whole second. */
    REST_FACTOR = 16,
    SLOW_SECONDS_MAX = 60,
};

static uint32_t coarse(uint64_t ticks)
{
    return (uint32_t)(ticks >> FAST_TIME_SHIFT);
}

static bool is_before(uint64_t now, uint32_t until)
{
    return until && (int32_t)(until - coarse(now)) > 0;
}

bool fast_is_suspect(const struct fast *fast, uint32_t id, uint64_t now)
{
    const struct history *history = &fast->histories[id];
    return is_before(now, PEEK(history->suspected_until)) &&
           PEEK(history->suspected_in) == PEEK(fast->search);
}

bool fast_is_held(const struct fast *fast, uint32_t id, uint64_t now)
{
    return is_before(now, PEEK(fast->histories[id].held_until)) || fast_is_suspect(fast, id, now);
}

/* It grows with the square of the length, since short stalls are mostly interrupts: 100 us gives
 * 10 ms, and 1 ms a second. */
static uint64_t time_to_hold(const struct sink *sink, uint64_t length)
{
    enum { US_PER_SECOND = 1000000 };
    uint64_t second = sink->limits.second;
    length = MIN(length, second);
    return MIN(length * (length * US_PER_SECOND / MAX(second, 1)), second * SLOW_SECONDS_MAX);
}

void fast_hold(const struct sink *sink, uint32_t id, uint64_t length, uint64_t now)
{
    struct history *history = &sink->fast->histories[id];
    uint64_t until = now + time_to_hold(sink, length);
    if (!is_before(until, PEEK(history->held_until)))
        POKE(history->held_until, coarse(until) | 1);
    untimed_end(id);
}

void fast_suspect(const struct sink *sink, uint32_t id, uint64_t length, uint64_t now)
{
    struct fast *fast = sink->fast;
    struct history *history = &fast->histories[id];
    uint32_t suspicions = PEEK(history->suspicions), search = PEEK(fast->search);
    bool was_cleared = suspicions && PEEK(history->suspected_in) != search;
    if (fast_is_suspect(fast, id, now) || (was_cleared && now < PEEK(fast->rest_until)))
        return;
    uint64_t most = sink->limits.second >> (SUSPECT_DOUBLINGS - suspicions);
    POKE(history->suspicions, (uint8_t)MIN(suspicions + 1, SUSPECT_DOUBLINGS));
    POKE(history->suspected_until, coarse(now + MIN(time_to_hold(sink, length), most)) | 1);
    POKE(history->suspected_in, search);
    POKE(fast->search_start, now);
    untimed_end(id);
}

void fast_end_search(struct fast *fast, uint64_t now)
{
    POKE(fast->rest_until, now + REST_FACTOR * (now - MIN(PEEK(fast->search_start), now)));
    fast->search++;
}

void fast_judge(struct track *track, uint32_t id, uint64_t start, uint64_t now)
{
    const struct sink *sink = PEEK(track->sink);
    uint64_t length = now - MIN(start, now);
    struct history *history = &track->fast->histories[id];
    bool untimed = is_untimed(id), is_short = length <= sink->limits.brief;
    int score = (int)PEEK(history->score);
    /* The usual case writes nothing that other threads read. */
    if ((untimed && is_short && score == SCORE_MAX) || start <= track->excused_until)
        return;
    if (length >= sink->limits.stall)
        fast_hold(sink, id, length, now);
    if (!untimed && coarse(now) - PEEK(history->last_seen) > coarse(sink->limits.second / HOT_PART))
        score = MIN(score, 0);
    score = is_short ? MIN(score + 1, SCORE_MAX) : MAX(score - LONG_CALL_PENALTY, -SCORE_MAX);
    POKE(history->score, (int8_t)score);
    POKE(history->last_seen, coarse(now));
    if (untimed && score < 0) {
        untimed_end(id);
    } else if (!untimed && score >= SCORE_PROVEN && sink->limits.is_fast &&
               !(PEEK(process.ids[id]) & ID_ALWAYS_TIMED) && !fast_is_held(track->fast, id, now)) {
        track->proved_short = id;
        track->deadline = 0;
    }
}

/* Older calls have been seen by an earlier review. One that starts at `last` may be untimed, and
 * have begun only just now. */
void fast_review_open_calls(struct track *track, const struct frame *top, uint64_t last,
                            uint64_t now, uint64_t preempted)
{
    const struct sink *sink = PEEK(track->sink);
    uint64_t stall = sink->limits.stall;
    if (preempted >= stall / 2)
        track->excused_until = now;
    uint64_t since = MAX(track->excused_until, track->reviewed_until);
    track->reviewed_until = now - stall;
    for (; top > PEEK(track->frames) && top->start > since; top--)
        if (top->start < last && top->start + stall <= now && !top->scope)
            fast_hold(sink, frame_id(top), now - top->start, now);
}
