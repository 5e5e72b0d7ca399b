#include "runtime/event/slow/missed_calls.h"

#include "runtime/event/chain.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/stacks/callers.h"

#include <sys/param.h>

enum { WALK_MAX = 1024 };

void missed_calls_ask(struct track *track, uint64_t switch_start, uint64_t on_since, uint8_t tries)
{
    track->search.switch_start = switch_start;
    track->search.on_since = on_since;
    track->search.tries = tries;
    track->unrecorded_below = 0;
    track_forbid_lean(track);
}

/* Innermost first. */
struct calls {
    struct call {
        uint64_t key;
        uint32_t id;
    } items[WALK_MAX + 1];
    uint32_t count;
};

static void add(struct calls *calls, uint32_t id, uint64_t key)
{
    if (id)
        calls->items[calls->count++] = (struct call){key, id};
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

void missed_calls_search(struct track *track, uint32_t id, uintptr_t frame, bool is_end,
                         struct gap *gap)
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
    struct calls calls;
    calls.count = 0;
    add(&calls, is_end ? id : 0, key);
    find_callers(track, frame, top->key, &calls);
    if (!calls.count)
        return;
    /* Had one of them begun since then, that would have been an event. */
    uint64_t since = MIN(MAX(track->search.on_since, gap->start), gap->end);
    if (gap->start && gap->start < since)
        gap_write(track, gap, since);
    gap->start = since;
    track->exit_ticks = since;
    while (calls.count)
        push(track, calls.items[--calls.count]);
}
