#include "runtime/event/slow/open_calls.h"

#include "fdr/protocol/attach.h"
#include "runtime/event/slow/missed_calls.h"
#include "runtime/event/slow/names.h"
#include "runtime/event/slow/segment.h"

static uint64_t start_ticks;

void open_calls_set(struct attach_frame *calls)
{
    start_ticks = ticks_now();
    process.open_calls = calls;
}

/* The track's first segment then starts with the recording, and lists them as open. */
static void take(struct track *track, struct attach_frame *call)
{
    uint32_t depth = 0;
    if (atomic_exchange(&call->is_taken, true))
        return;
    for (int32_t tid = call->tid; call->tid == tid; call++) {
        struct frame frame = {
            .key = track_key(track, call->frame), .start = start_ticks, .id = call->id};
        if (call->id && PEEK(process.ids[call->id]) & ID_RECORDED &&
            frame.key < PEEK(track->frames)[depth].key && track_grow(track, depth))
            PEEK(track->frames)[++depth] = frame;
    }
    if (!depth)
        return;
    track_use_stub(track, track->logged_depth = depth);
    track->exit_ticks = start_ticks;
    /* A segment with no record would be left out of the log. */
    struct step step;
    if (segment_reserve(track, FDR_METADATA_SIZE, &step)) {
        *(struct fdr_tsc_wrap *)step_append(&step, sizeof(struct fdr_tsc_wrap)) =
            fdr_note(step.now, FDR_NOTE_NONE, 0);
        step_take_delta(&step);
        step_publish(&step);
    }
    track->exit_ticks = 0;
}

/* Or the wait in which the thread was found would count as running. */
static void measure_waits_from_start(struct track *track, const struct attach_usage *then)
{
    if (then->cpu_ns)
        self.usage = (struct thread_usage){
            .ticks = start_ticks,
            .counted_ticks = start_ticks,
            .cpu_ns = then->cpu_ns,
            .counts = {then->blocks, then->preemptions, then->faults, then->major_faults},
            .epoch = PEEK(track->sink)->epoch};
}

void open_calls_take(struct track *track)
{
    struct attach_frame *call = process.open_calls;
    if (!call || track->sequence || track->is_fiber || track_depth(track))
        return;
    while (call->tid && call->tid != track->identity.tid)
        call++;
    if (!call->tid || call->is_taken)
        return;
    measure_waits_from_start(track, &call->usage);
    take(track, call);
    /* `luge` lists no call that it has interrupted, and none at all from within a stub. */
    missed_calls_ask(track, start_ticks + 1, start_ticks, 1);
}

static void take_for_idle_thread(struct attach_frame *outermost)
{
    struct track *track = track_new();
    if (!track)
        return;
    track->stack_top = outermost->frame + sizeof(uint64_t);
    if (track_lock(track)) {
        track->identity.tid = outermost->tid;
        take(track, outermost);
    }
    track_unlock(track);
    if (track->chunk)
        names_refresh_one(track);
    track->is_fiber = true; /* This thread's name is not its name. */
    if (track_lock(track))
        segment_pause(track, SEAL_ENDED);
    track_free(track);
}

void open_calls_finish(void)
{
    struct attach_frame *calls = process.open_calls;
    for (struct attach_frame *call = calls; call && call->tid; call++)
        if ((call == calls || call[-1].tid != call->tid) && !call->is_taken &&
            !syscall(SYS_tgkill, getpid(), call->tid, 0))
            take_for_idle_thread(call);
}
