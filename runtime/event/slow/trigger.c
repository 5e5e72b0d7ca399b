#include "runtime/event/slow/trigger.h"

#include "fdr/protocol/slow_calls.h"

uint64_t trigger_watched_since(const struct track *track)
{
    const struct frame *frames = PEEK(track->frames);
    if (track->fired_since && slow_calls_are_waiting(&PEEK(track->sink)->pool))
        return track->fired_since;
    for (uint32_t depth = 1; depth <= track_depth(track); depth++)
        if (PEEK(process.ids[frame_id(&frames[depth])]) & ID_WATCHED)
            return frames[depth].start;
    return 0;
}

void trigger_check(struct track *track, const struct frame *frame, uint64_t end)
{
    struct sink *sink = PEEK(track->sink);
    uint32_t id = frame_id(frame), flags = PEEK(process.ids[id]);
    uint64_t start = frame->start;
    if (!(flags & ID_WATCHED) || end < start ||
        end - start < sink->trigger_ticks[flags >> ID_TRIGGER_SHIFT])
        return;
    if (!slow_calls_are_waiting(&sink->pool))
        track->fired_since = 0;
    struct fdr_trigger_block call = {start, end, track->identity.image, id, track->identity.serial};
    /* A watched call around this one began earlier. */
    uint64_t outer = trigger_watched_since(track);
    if (slow_call_add(&sink->pool, sink->slow_calls_kept, &call))
        track->fired_since = outer && outer < start ? outer : start;
}
