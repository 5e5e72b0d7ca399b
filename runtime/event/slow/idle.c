#include "runtime/event/slow/idle.h"

#include "fdr/pool/walk.h"
#include "patcher/live.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/timing/waits.h"
#include "runtime/os/memory.h"

#include <sys/param.h>

/* One barrier serves a batch. */
enum { BATCH_MAX = 16, BATCH_PART = 64, LOOKS_FOR_EACH = 16, IDLE_NS = 50000 };

struct candidate {
    struct track *track;
    uint32_t level;
};

static bool is_idle(const struct sink *sink, const struct track *track,
                    const struct pool_chunk *chunk, uint64_t since)
{
    if (track->state == TRACK_PARKED)
        return true;
    const struct pool_segment *last = pool_chunk_end(&sink->pool, chunk).segment;
    return last && *(const volatile uint64_t *)&last->last_ticks <= since;
}

/* Locks the track that holds the chunk, if it is idle, and makes its next step fail. */
static bool stop_holder(struct sink *sink, uint32_t index, uint64_t since, struct candidate *found)
{
    struct pool_chunk *chunk = &sink->pool.header->table[index];
    struct track *track = PEEK(sink->holders[index]);
    if (!track || !is_idle(sink, track, chunk, since) || !spin_try(&track->lock))
        return false;
    if (track->epoch != sink->epoch || track->chunk != chunk) {
        struct track *stale = track;
        atomic_compare_exchange_strong(&sink->holders[index], &stale, NULL);
        track_unlock(track);
        return false;
    }
    *found = (struct candidate){track, track->level};
    track->level = 0;
    track_forbid_lean(track);
    return true;
}

/* The thread's memory may be gone by now. */
static bool has_no_step(const struct self *thread)
{
    return thread && compare_safely(&thread->level, 0) == WORD_EQUAL;
}

/* A step raises its thread's level and then looks at the track's. We do the reverse, around a
 * barrier, so either it fails or we see it. A fiber that is resumed has a barrier of its own. */
static bool is_between_steps(const struct track *track, bool *has_synchronized)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (track->state != TRACK_PARKED) {
        if (!*has_synchronized)
            live_synchronize();
        *has_synchronized = true;
        if (!has_no_step(track->runner))
            return false;
    }
    atomic_thread_fence(memory_order_acquire);
    /* A step that was under way may have allowed the lean step again. */
    return !track->may_be_in_step && !track->lean_end;
}

/* Its next segment then starts before the wait that it is in, and can have the note of it. */
static void pause_at_last_record(struct track *track)
{
    track->exit_ticks = track_last_ticks(track);
    segment_pause(track, SEAL_IDLE);
    track->exit_ticks = 0;
}

void idle_free_chunks(struct sink *sink, bool is_urgent)
{
    uint32_t count = pool_chunks_used(&sink->pool);
    uint32_t most = MIN(sink->pool.shape.chunk_count / BATCH_PART + 1, BATCH_MAX), found = 0;
    uint32_t looks = is_urgent ? count : MIN(most * LOOKS_FOR_EACH, count);
    uint64_t since = is_urgent ? UINT64_MAX : ticks_now() - fdr_clock_ticks(&sink->clock, IDLE_NS);
    uint32_t cursor = PEEK(sink->holder_cursor);
    struct candidate batch[BATCH_MAX];
    while (looks-- && found < most)
        found += stop_holder(sink, cursor++ % count, since, &batch[found]);
    POKE(sink->holder_cursor, cursor);
    bool has_synchronized = false;
    for (const struct candidate *each = batch; each < batch + found; each++) {
        /* The level stays 0 after a taking: a step may have loaded the old segment just before. */
        if (is_between_steps(each->track, &has_synchronized))
            pause_at_last_record(each->track);
        else
            each->track->level = each->level;
        track_unlock(each->track);
    }
}
