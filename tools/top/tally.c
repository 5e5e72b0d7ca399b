#include "tools/top/tally.h"

#include "tools/base/array.h"
#include "tools/top/tracks.h"

#include <stdlib.h>

static void make_room(struct tally *tally, size_t count)
{
    if (count <= tally->count)
        return;
    tally->measures = array_resize(tally->measures, count, sizeof *tally->measures);
    tally->durations = array_resize(tally->durations, count, sizeof *tally->durations);
    memset(tally->measures + tally->count, 0, (count - tally->count) * sizeof *tally->measures);
    memset(tally->durations + tally->count, 0, (count - tally->count) * sizeof *tally->durations);
    tally->count = count;
}

/* A call that spans parts is clipped in each. This gives its last piece the duration and the flags
 * of the whole, and takes the flags off the others, for which it returns false. */
static bool join_pieces(struct track *track, struct call *call, uint64_t *ns)
{
    while (call->depth >= track->open_call_count)
        ARRAY_ADD(track->open_calls, track->open_call_count) = (struct open_call){0};
    struct open_call *open = &track->open_calls[call->depth];
    if (track->resumed) {
        track->resumed--;
        *ns += open->ns;
        call->flags = (call->flags & ~(CALL_CLIPPED_START | CALL_ESTIMATED_START)) | open->flags;
    }
    if (!(call->flags & CALL_CLIPPED_END) || track->is_over)
        return true;
    *open = (struct open_call){*ns, call->flags &
                                        ~(CALL_CLIPPED_END | CALL_ESTIMATED_END | CALL_HAS_EXTRA)};
    call->flags &= CALL_HAS_EXTRA;
    return false;
}

static void add_durations(void *context, struct batch *batch)
{
    struct tally *tally = context;
    struct track *track = track_of(batch->thread->serial);
    for (struct call *call = batch->calls, *end = call + batch->call_count; call < end; call++) {
        uint64_t ns = call->end - call->start;
        if (call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END) && track &&
            !join_pieces(track, call, &ns))
            tally->measures[call->function][CALLS]--; /* The profile counts each piece. */
        else if (!(call->flags & CALL_ESTIMATED))
            histogram_add(&tally->durations[call->function], ns);
    }
}

void tally_add_part(struct tally *tally, const struct trace *trace)
{
    struct profile part = {.watcher = {.take = add_durations, .context = tally}};
    make_room(tally, trace->function_count);
    profile_measure(&part, trace);
    for (uint32_t function = 0; function < trace->function_count; function++)
        for (int i = 0; i < MEASURE_LIMIT && profile_get(&part, function, CALLS); i++)
            tally->measures[function][i] += profile_get(&part, function, i);
    profile_free(&part);
}

void tally_merge(struct tally *into, const struct tally *from)
{
    make_room(into, from->count);
    into->ns += from->ns;
    for (size_t function = 0; function < from->count; function++) {
        for (int i = 0; i < MEASURE_LIMIT; i++)
            into->measures[function][i] += from->measures[function][i];
        histogram_merge(&into->durations[function], &from->durations[function]);
    }
}

void tally_settle(struct tally *tally, size_t function_count)
{
    make_room(tally, function_count);
    for (size_t function = 0; function < tally->count; function++) {
        const struct histogram *durations = &tally->durations[function];
        tally->measures[function][MEDIAN] = histogram_percentile(durations, 50);
        tally->measures[function][P99] = histogram_percentile(durations, 99);
        tally->measures[function][LONGEST] = durations->max;
    }
}

void tally_free(struct tally *tally)
{
    for (size_t function = 0; function < tally->count; function++)
        histogram_free(&tally->durations[function]);
    free(tally->measures);
    free(tally->durations);
    *tally = (struct tally){0};
}
