#include "runtime/event/timing/fast.h"

#include <sys/param.h>

enum {
    SCORE_PROVEN = 6,
    SCORE_MAX = 12,
    LONG_CALL_PENALTY = 4,
    HOT_PART = 10, /* A function is hot while its samples are within this part of a second. */
    SUSPECT_SECONDS_MAX = 1,
    SLOW_SECONDS_MAX = 60,
};

static uint32_t coarse(uint64_t ticks)
{
    return (uint32_t)(ticks >> FAST_TIME_SHIFT);
}

bool fast_is_held(const struct fast *fast, uint32_t id, uint64_t now)
{
    const struct history *history = &fast->histories[id];
    uint32_t until = PEEK(history->held_until);
    if (PEEK(history->is_suspect) && PEEK(history->suspected_in) != PEEK(fast->suspects_freed))
        return false;
    return until && (int32_t)(until - coarse(now)) > 0;
}

/* The time grows with the square of the stall, since short ones are mostly interrupts: 100 us
 * holds a function for 10 ms, and 1 ms for a second. */
void fast_hold(const struct sink *sink, uint32_t id, uint64_t stall, uint64_t now, bool is_suspect)
{
    enum { US_PER_SECOND = 1000000 };
    struct fast *fast = sink->fast;
    struct history *history = &fast->histories[id];
    uint64_t second = sink->limits.second, length = MIN(stall, second);
    uint64_t most = second * (is_suspect ? SUSPECT_SECONDS_MAX : SLOW_SECONDS_MAX);
    uint32_t until = coarse(now + MIN(length * (length * US_PER_SECOND / second), most)) | 1;
    bool was_held = fast_is_held(fast, id, now), was_slow = was_held && !PEEK(history->is_suspect);
    if (was_slow && (is_suspect || (int32_t)(until - PEEK(history->held_until)) <= 0))
        return;
    POKE(history->held_until, until);
    POKE(history->is_suspect, is_suspect);
    POKE(history->suspected_in, PEEK(fast->suspects_freed));
    untimed_end(id);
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
        fast_hold(sink, id, length, now, false);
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

/* Older calls have been seen by an earlier review. */
void fast_review_open_calls(struct track *track, const struct frame *top, uint64_t now,
                            uint64_t preempted)
{
    const struct sink *sink = PEEK(track->sink);
    uint64_t stall = sink->limits.stall;
    if (preempted >= stall / 2)
        track->excused_until = now;
    uint64_t since = MAX(track->excused_until, track->reviewed_until);
    track->reviewed_until = now - stall;
    for (; top > PEEK(track->frames) && top->start > since; top--)
        if (top->start + stall <= now && !top->scope)
            fast_hold(sink, frame_id(top), now - top->start, now, false);
}
