#include "runtime/event/slow/timing/gap.h"

#include "runtime/event/chain.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/shadow.h"
#include "runtime/event/slow/timing/untimed.h"
#include "runtime/event/timing/fast.h"

#include <errno.h>
#include <sys/param.h>

/* Asking the kernel takes about half a microsecond. Under `min-duration` records are rare, so that
 * happens after each gap's bound. */
enum { GAP_NS = 20000, FILTERED_GAP_NS = 50000, FILTERED_GAP_PART = 32, PERIOD_NS = 1000000 };
enum { BRIEF_NS = 1000, STALL_NS = 100000 };

void gap_configure(struct sink *sink, const struct options *options)
{
    const struct fdr_clock *clock = &sink->clock;
    uint64_t least_ns = options->min_duration_ns;
    /* `min-duration` needs the time of every call. */
    if ((options->fast || options->budget_ppm) && !least_ns)
        untimed_open(sink);
    uint64_t gap_ns = options->no_waits ? (sink->fast ? STALL_NS : 0)
                      : least_ns        ? MAX(least_ns / FILTERED_GAP_PART, FILTERED_GAP_NS)
                                        : GAP_NS;
    sink->limits = (struct timing_limits){
        .gap = fdr_clock_ticks(clock, gap_ns),
        .period = fdr_clock_ticks(clock, PERIOD_NS),
        .brief = fdr_clock_ticks(clock, BRIEF_NS),
        .stall = fdr_clock_ticks(clock, STALL_NS),
        .second = clock->ticks_per_second,
        .measures_waits = !options->no_waits,
        .is_fast = options->fast,
    };
}

int gap_expect_filter(void *unused)
{
    (void)unused;
    struct sink *sink = sink_hold();
    if (sink && sink->limits.measures_waits && !atomic_exchange(&process.may_be_filtered, true))
        warning("%s sets a seccomp filter, so its waits are unknown",
                program_invocation_short_name);
    sink_drop(sink);
    return 0;
}

/* Where in the gap a wait lay is not known, so each part gets its share. */
void gap_write(struct track *track, struct gap *gap, uint64_t until)
{
    struct waits part = gap->waits;
    if (until < gap->end) {
        part.preempted = scale(part.preempted, until - gap->start, gap->end - gap->start);
        part.blocked = scale(part.blocked, until - gap->start, gap->end - gap->start);
        part.faults = part.major_faults = 0;
        gap->waits.preempted -= part.preempted;
        gap->waits.blocked -= part.blocked;
    }
    struct step step;
    /* So that a new segment starts before the gap, and not after it. */
    track->exit_ticks = gap->start;
    if (gap->start && track_depth(track) && !waits_are_none(&part) &&
        segment_reserve(track, WAITS_ROOM, &step)) {
        step_set_clock(&step, until);
        step_write_waits(&step, &part);
        step_publish(&step);
    }
    track->exit_ticks = 0;
    gap->start = until;
}

static struct waits measure(struct track *track, uint64_t last, uint64_t now)
{
    struct waits waits;
    if (waits_measure(track, &self.usage, last, now, &waits))
        return waits;
    track->segment->lacks_waits = true;
    if (!process.may_be_filtered)
        warning("waits are unknown, since a filter refuses getrusage() or a thread's clock");
    return waits;
}

/* The thread ran other stacks meanwhile. */
static struct waits time_parked(const struct track *track, uint64_t last, uint64_t now)
{
    const struct sink *sink = PEEK(track->sink);
    uint64_t since = MAX(track->parked_ticks, last), length = now - MIN(since, now);
    bool counts = sink->limits.measures_waits && length >= sink->min_ticks;
    return (struct waits){.blocked = length, .blocks = counts};
}

static struct waits find_waits(struct track *track, uint32_t id, uint64_t last, uint64_t now)
{
    uint64_t quiet_since = MAX(last, track->slow_path_end);
    bool was_parked = track->was_parked;
    track->was_parked = false;
    struct waits waits = {0};
    if (now > waits_deadline(track, was_parked ? track->parked_ticks : last))
        waits = measure(track, last, now);
    uint64_t busy = now - MIN(quiet_since + waits.preempted, now);
    if (was_parked)
        waits = time_parked(track, last, now);
    if (track->fast && last) {
        if (busy >= PEEK(track->sink)->limits.stall && !was_parked)
            untimed_explain_stall(track, id, busy, now);
        fast_review_open_calls(track, track_top(track), last, now, waits.preempted);
    }
    return waits;
}

struct gap gap_measure(struct track *track, uint32_t id, uint64_t now)
{
    track->exit_ticks = track_last_ticks(track);
    shadow_settle(track);
    track->exit_ticks = 0;
    struct gap gap = {.start = track_last_ticks(track), .end = now};
    if (now > waits_deadline(track, gap.start))
        gap.waits = find_waits(track, id, gap.start, now);
    return gap;
}

static void note_until(struct track *track, uint64_t now)
{
    struct gap gap = gap_measure(track, 0, now);
    gap_write(track, &gap, now);
}

void gap_end_slow_path(struct track *track, uint64_t start)
{
    struct sink *sink = PEEK(track->sink);
    if (track->proved_short)
        untimed_begin(sink, track->proved_short);
    track->proved_short = 0;
    if (!track->fast)
        return;
    track->slow_path_end = ticks_now();
    if (track->slow_path_end - start >= sink->limits.stall / 2)
        track->excused_until = track->slow_path_end;
}

static bool is_ready_for_notes(const struct track *track)
{
    return PEEK(track->sink)->limits.gap && track->runner == &self && !self.level &&
           track_depth(track);
}

void gap_note_running(struct track *track)
{
    struct step step;
    if (!is_ready_for_notes(track) || !PEEK(track->sink)->limits.measures_waits)
        return;
    note_until(track, ticks_now());
    if (!segment_reserve(track, 2 * FDR_METADATA_SIZE, &step))
        return;
    step_write_note(&step, FDR_NOTE_NONE, 0);
    step_write_note(&step, FDR_NOTE_PREEMPTED, 1);
    step_publish(&step);
}

void gap_before_parking(struct track *track)
{
    spin_take(&track->lock);
    if (process.sink && track->epoch == process.sink->epoch && is_ready_for_notes(track)) {
        note_until(track, track->parked_ticks = ticks_now());
        track->was_parked = true;
        track_forbid_lean(track);
    }
    track_unlock(track);
}
