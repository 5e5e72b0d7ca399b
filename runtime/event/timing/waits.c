#include "runtime/event/timing/waits.h"

#include "runtime/event/kernel.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    NOISE_PART = 10,      /* Less waiting than this part of a gap's bound is the clocks' noise. */
    FAULTS_GAPS = 8,      /* After a gap of so many bounds, faults are counted at once. */
    TURN_PERIODS = 4,     /* About how long the scheduler keeps a thread waiting for its turn. */
    REST_FACTOR = 4,      /* Looks are at least so many times their cost apart. */
    DEFERRED_PART = 32,   /* Of `min-duration`. */
    UNPLACED_PART = 32,   /* If this much of the time is in waits too short to see, look closer, */
    CLOSER_LOOKS_MAX = 3, /* by halving the bound up to so many times. */
};

/* Each returns false if the kernel refuses. */

static bool ask_for_time(uint64_t *cpu_ns)
{
    struct timespec time = {0};
    long error = call_kernel(
        &(struct kernel_call){SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID, (long)&time}});
    *cpu_ns = (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
    return !error;
}

static bool ask_for_counts(struct usage_counts *counts)
{
    struct rusage usage;
    usage.ru_nvcsw = usage.ru_nivcsw = usage.ru_minflt = usage.ru_majflt = 0;
    long error = call_kernel(&(struct kernel_call){SYS_getrusage, {RUSAGE_THREAD, (long)&usage}});
    *counts = (struct usage_counts){(uint32_t)usage.ru_nvcsw, (uint32_t)usage.ru_nivcsw,
                                    (uint32_t)usage.ru_minflt, (uint32_t)usage.ru_majflt};
    return !error;
}

static uint64_t gap_bound(const struct sink *sink, const struct thread_usage *usage)
{
    return sink->limits.gap >> usage->closer_looks;
}

/* The record of a new CPU stays, and ends the time in which deferred waits can be noted. */
static bool must_note_deferred(const struct track *track)
{
    return PEEK(track->sink)->min_ticks && *self.cpu != track->cpu && track_depth(track);
}

uint64_t waits_deadline(const struct track *track, uint64_t last)
{
    const struct sink *sink = PEEK(track->sink);
    if (!sink->limits.gap || track->is_lane || track == self.vfork_child)
        return UINT64_MAX;
    if (self.usage.epoch != sink->epoch || track->was_parked || must_note_deferred(track))
        return 0;
    uint64_t deadline = MIN(MAX(last, self.usage.ticks) + gap_bound(sink, &self.usage),
                            self.usage.ticks + sink->limits.period);
    return MAX(deadline, self.usage.ticks + self.usage.rest);
}

/* The kernel counts both kinds of switch, but times neither. With none, the time went to
 * interrupts or to another guest of the host. */
static void divide(const struct timing_limits *limits, uint64_t off, struct waits *waits)
{
    uint64_t switches = (uint64_t)waits->blocks + waits->preemptions;
    waits->preempted =
        !waits->blocks ? off
                       : MIN(off / switches, TURN_PERIODS * limits->period) * waits->preemptions;
    waits->blocked = off - waits->preempted;
    if (!switches)
        waits->preemptions = off >= limits->gap;
}

/* Luge's own writing faults at most once for each page, and is not the program's doing. */
static uint32_t take_own_faults(struct track *track)
{
    uint32_t pages = track_pages_written(track), count = pages - track->pages_counted;
    track->pages_counted = pages;
    return count;
}

static void adjust_closeness(struct thread_usage *usage, uint64_t unplaced, uint64_t span)
{
    if (unplaced > span / UNPLACED_PART)
        usage->closer_looks += usage->closer_looks < CLOSER_LOOKS_MAX;
    else if (!unplaced)
        usage->closer_looks -= usage->closer_looks > 0;
}

static bool measure(struct track *track, struct thread_usage *usage, uint64_t last, uint64_t now,
                    struct waits *waits)
{
    const struct sink *sink = PEEK(track->sink);
    const struct timing_limits *limits = &sink->limits;
    bool is_first = usage->epoch != sink->epoch;
    uint64_t span = now - MIN(usage->ticks, now), gap = now - MIN(last, now);
    *waits = (struct waits){0};
    usage->epoch = sink->epoch;
    usage->ticks = now;
    if (!limits->measures_waits || usage->is_refused)
        return true;
    if ((usage->is_refused = PEEK(process.may_be_filtered)))
        return false;

    uint64_t cpu_ns;
    bool has_time = ask_for_time(&cpu_ns);
    /* A clock that stood still is too coarse to tell anything, as in some sandboxes. */
    uint64_t ran = fdr_clock_ticks(&sink->clock, cpu_ns - usage->cpu_ns);
    uint64_t off = ran && span > ran + limits->gap / NOISE_PART ? span - ran : 0;
    usage->cpu_ns = cpu_ns;
    bool is_periodic = now - usage->counted_ticks >= limits->period;
    if (has_time && !is_first && !off && !is_periodic && gap < FAULTS_GAPS * limits->gap)
        return true;
    struct usage_counts before = usage->counts, counts;
    if ((usage->is_refused = !has_time || !ask_for_counts(&counts)))
        return false;

    usage->counts = counts;
    uint32_t faults = counts.faults - before.faults, own_faults = take_own_faults(track);
    usage->counted_ticks = now;
    if (is_first)
        return true;
    waits->faults = faults - MIN(own_faults, faults);
    if (off) {
        waits->blocks = counts.blocks - before.blocks;
        waits->preemptions = counts.preemptions - before.preemptions;
        /* Those of a fresh ring read no disk, and never block. */
        waits->major_faults = MIN(counts.major_faults - before.major_faults, waits->blocks);
    }
    /* More than the gap can hold was spent in shorter ones before it. */
    uint64_t placed = sink->min_ticks ? off : gap < gap_bound(sink, usage) ? 0 : MIN(off, gap);
    if (!sink->min_ticks && (is_periodic || off > placed))
        adjust_closeness(usage, waits->blocks | waits->preemptions ? off - placed : 0, span);
    if (!placed)
        waits->blocks = waits->preemptions = 0;
    divide(limits, placed, waits);
    return true;
}

/* A note would keep the calls around it from being dropped as too short. So under `min-duration`
 * waits add up until the innermost call is sure to stay, and they are worth a note. */
static void defer(struct track *track, uint64_t last, uint64_t now, struct waits *waits)
{
    uint64_t least = PEEK(track->sink)->min_ticks;
    struct waits *sum = &track->deferred;
    bool stays = now - track_top(track)->start >= least;
    /* Those from before a record that stays have no place left. */
    if (stays && track->deferred_until <= last)
        *sum = (struct waits){0};
    if (!waits_are_none(waits))
        track->deferred_until = now;
    *sum = (struct waits){
        sum->preempted + waits->preempted,     sum->blocked + waits->blocked,
        sum->preemptions + waits->preemptions, sum->blocks + waits->blocks,
        sum->faults + waits->faults,           sum->major_faults + waits->major_faults};
    *waits = (struct waits){0};
    bool is_worth_a_note =
        sum->preempted + sum->blocked >= least / DEFERRED_PART || now - last >= least;
    if ((stays && is_worth_a_note) || must_note_deferred(track)) {
        *waits = *sum;
        *sum = (struct waits){0};
    }
}

bool waits_measure(struct track *track, struct thread_usage *usage, uint64_t last, uint64_t now,
                   struct waits *waits)
{
    bool is_measured = measure(track, usage, last, now, waits);
    /* Where system calls are slow, each look would otherwise leave a gap for the next. The lesser
     * of two costs is taken, since a look may itself be preempted. */
    uint32_t cost = (uint32_t)MIN(ticks_now() - now, PEEK(track->sink)->limits.period);
    usage->rest = REST_FACTOR * MIN(cost, usage->cost);
    usage->cost = cost;
    if (PEEK(track->sink)->min_ticks)
        defer(track, last, now, waits);
    return is_measured;
}

static void write_note(struct step *step, enum fdr_note note, uint64_t length, uint32_t count)
{
    if (!count)
        return;
    step->segment->last_ticks += length;
    *(struct fdr_tsc_wrap *)step_append(step, FDR_METADATA_SIZE) =
        fdr_note(step->segment->last_ticks, note, count);
}

void step_write_waits(struct step *step, const struct waits *waits)
{
    uint64_t left = step->now - MIN(step->segment->last_ticks, step->now);
    uint64_t preempted = waits->preemptions ? MIN(waits->preempted, left) : 0;
    write_note(step, FDR_NOTE_PREEMPTED, preempted, waits->preemptions);
    write_note(step, FDR_NOTE_BLOCKED, MIN(waits->blocked, left - preempted), waits->blocks);
    write_note(step, FDR_NOTE_FAULTS, 0, waits->faults);
    write_note(step, FDR_NOTE_MAJOR_FAULTS, 0, waits->major_faults);
    step_set_clock(step, step->now);
}
