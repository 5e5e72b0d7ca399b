#include "runtime/event/slow/trigger.h"

#include "fdr/protocol/slow_calls.h"
#include "runtime/os/memory.h"

#include <sys/param.h>

/* A child is slow if it takes this part of the least trigger's time, within these bounds. The lower
 * one keeps its way through the slow path under 1% of its time. */
enum { CHILD_PART = 32, CHILD_NS_MIN = 200000, CHILD_NS_MAX = 10000000 };

/* The longest calls within a watched one. It may outgrow the ring, and these still explain it. */
struct slow_children {
    uint64_t since; /* The start of the outermost watched call. */
    uint32_t count;
    struct slow_child items[SLOW_CHILDREN];
};

static void set_least_notable(void)
{
    uint64_t least = MIN(PEEK(process.trigger_ticks), PEEK(process.slow_child_ticks));
    process.least_notable_ticks = process.uncalled_triggers ? 0 : least;
}

void trigger_disarm(void)
{
    process.trigger_ticks = process.slow_child_ticks = UINT64_MAX;
    process.uncalled_triggers = 0;
    set_least_notable();
}

void trigger_arm(struct sink *sink, const struct options *options)
{
    const option_triggers *triggers = &options->triggers;
    uint64_t least_ns = UINT64_MAX, all = 0;
    trigger_disarm();
    if (!triggers->globs.count)
        return;
    for (size_t i = 0; i < triggers->globs.count; i++) {
        sink->trigger_ticks[i] = fdr_clock_ticks(&sink->clock, triggers->ns[i]);
        least_ns = MIN(least_ns, triggers->ns[i]);
        all |= 1ULL << i;
    }
    sink->slow_calls_kept = (uint32_t)options_trigger_files(options);
    process.trigger_ticks = fdr_clock_ticks(&sink->clock, least_ns);
    process.slow_child_ticks =
        fdr_clock_ticks(&sink->clock, MIN(MAX(least_ns / CHILD_PART, CHILD_NS_MIN), CHILD_NS_MAX));
    process.uncalled_triggers = all & ~sink->pool.header->outcome.called_triggers;
    set_least_notable();
}

/* The start of the outermost watched call among the frames below this one; or 0. */
static uint64_t outermost_watched(const struct track *track, const struct frame *end)
{
    for (const struct frame *frame = PEEK(track->frames) + 1; frame < end; frame++)
        if (PEEK(process.ids[frame_id(frame)]) & ID_WATCHED)
            return frame->start;
    return 0;
}

static uint64_t open_watched(const struct track *track)
{
    return outermost_watched(track, track_top(track) + 1);
}

bool trigger_has_new_call(struct track *track)
{
    uint64_t earlier = track->watched_start;
    track->watched_start = open_watched(track);
    return track->watched_start && track->watched_start != earlier;
}

uint64_t trigger_watched_since(const struct track *track)
{
    if (track->fired_since && slow_calls_are_waiting(&PEEK(track->sink)->pool))
        return track->fired_since;
    return open_watched(track);
}

static uint64_t length_of(const struct slow_child *child)
{
    return child->end_ticks - child->start_ticks;
}

static void note_child(struct track *track, uint64_t since, struct slow_child child)
{
    if (!track->slow_children && !(track->slow_children = take_zeros(sizeof *track->slow_children)))
        return;
    struct slow_children *children = track->slow_children;
    if (children->since != since)
        *children = (struct slow_children){.since = since};
    struct slow_child *quickest = children->items;
    for (uint32_t i = 1; i < children->count; i++)
        if (length_of(&children->items[i]) < length_of(quickest))
            quickest = &children->items[i];
    if (children->count < SLOW_CHILDREN)
        children->items[children->count++] = child;
    else if (length_of(&child) >= length_of(quickest))
        *quickest = child;
}

static void fire(struct track *track, struct slow_child ended, uint64_t outermost)
{
    struct sink *sink = PEEK(track->sink);
    struct slow_call slow = {.call = {ended.start_ticks, ended.end_ticks, track->identity.image,
                                      ended.id, track->identity.serial},
                             .depth = ended.depth};
    const struct slow_children *children = track->slow_children;
    for (uint32_t i = 0; children && children->since == outermost && i < children->count; i++)
        if (children->items[i].start_ticks >= ended.start_ticks &&
            children->items[i].depth > ended.depth)
            slow.children[slow.child_count++] = children->items[i];
    bool earlier_waits = track->fired_since && slow_calls_are_waiting(&sink->pool);
    if (slow_call_add(&sink->pool, sink->slow_calls_kept, &slow) && !earlier_waits)
        track->fired_since = outermost;
}

void trigger_check(struct track *track, const struct frame *frame, uint64_t end, enum child_end how)
{
    struct sink *sink = PEEK(track->sink);
    uint32_t id = frame_id(frame), flags = PEEK(process.ids[id]),
             trigger = flags >> ID_TRIGGER_SHIFT;
    struct slow_child ended = {frame->start, MAX(end, frame->start), id,
                               (uint32_t)(frame - PEEK(track->frames)) - 1, how};
    bool is_long = length_of(&ended) >= PEEK(process.slow_child_ticks);
    if (!is_long && !(flags & ID_WATCHED))
        return;
    uint64_t outer = outermost_watched(track, frame);
    if (flags & ID_WATCHED && PEEK(process.uncalled_triggers) >> trigger & 1) {
        sink->pool.header->outcome.called_triggers |= 1ULL << trigger;
        process.uncalled_triggers &= ~(1ULL << trigger);
        set_least_notable();
    }
    if (flags & ID_WATCHED && length_of(&ended) >= sink->trigger_ticks[trigger])
        fire(track, ended, outer ? outer : frame->start);
    if (is_long && outer)
        note_child(track, outer, ended);
}
