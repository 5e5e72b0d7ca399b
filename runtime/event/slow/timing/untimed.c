#include "runtime/event/slow/timing/untimed.h"

#include "fdr/base/hash.h"
#include "fdr/base/sparse.h"
#include "fdr/format/decode.h"
#include "fdr/pool/blocks.h"
#include "runtime/event/arch/offsets.h"
#include "runtime/event/timing/fast.h"

#include <sys/mman.h>

void untimed_open(struct sink *sink)
{
    void *tables = sink->fast ? sink->fast : sparse_map(sizeof *sink->fast, SPARSE_ZEROS);
    sink->fast = tables == MAP_FAILED ? NULL : tables;
}

void untimed_close(struct sink *sink)
{
    if (sink->fast)
        munmap(sink->fast, sizeof *sink->fast);
    sink->fast = NULL;
}

static bool allows_untimed(uint16_t flags)
{
    return (flags & (ID_RECORDED | ID_ALWAYS_TIMED)) == ID_RECORDED;
}

bool untimed_is_possible(const struct sink *sink, uint32_t id)
{
    return sink->fast && allows_untimed(PEEK(process.ids[id])) &&
           PEEK(sink->fast->histories[id].score) >= 0 && !fast_is_held(sink->fast, id, ticks_now());
}

/* Once for all the processes of a forking server. */
static bool announce(struct sink *sink, uint32_t id)
{
    struct fdr_untimed_block block = {sink->naming_image, id};
    uint64_t key = hash_word(hash_word(FDR_BLOCK_UNTIMED, block.image), id) | 1;
    return pool_find_block(&sink->pool, key).payload ||
           pool_add_block(&sink->pool, FDR_BLOCK_UNTIMED, key,
                          &(struct iovec){&block, sizeof block}, 1);
}

bool untimed_begin(struct sink *sink, uint32_t id)
{
    if (!untimed_is_possible(sink, id))
        return false;
    struct history *history = &sink->fast->histories[id];
    if (!history->is_announced && !announce(sink, id))
        return false;
    history->is_announced = true;
    uint16_t flags = PEEK(process.ids[id]);
    return allows_untimed(flags) &&
           atomic_compare_exchange_strong(&process.ids[id], &flags, flags | ID_UNTIMED);
}

/* The functions of the last timed record and of all after it. */
struct run {
    uint32_t ids[(RUN_LEAST + RUN_SPREAD) / sizeof(struct fdr_function) + 2];
    uint32_t count;
};

static void read_run(struct track *track, struct run *run)
{
    const struct pool_segment *segment = track->segment;
    uint32_t end = progress_end(PEEK(segment->progress));
    struct fdr_record record = {0};
    run->count = 0;
    for (size_t at = track->untimed_from, size; at < end; at += size) {
        uint64_t before = record.ticks;
        size = fdr_decode((struct fdr_dialect){FDR_VERSION, true}, (const uint8_t *)segment + at,
                          end - at, &record);
        if (!size || size > end - at)
            return;
        if (record.type != FDR_FUNCTION || record.id >= ID_LIMIT)
            continue;
        if (record.ticks != before || run->count == sizeof run->ids / sizeof *run->ids)
            run->count = 0;
        run->ids[run->count++] = record.id;
    }
}

/* The first write to a page of the pool can stall, and that is not the program's doing. */
static bool has_begun_a_page(const struct track *track, const struct run *run)
{
    const struct pool_segment *segment = track->segment;
    uintptr_t end = (uintptr_t)segment + progress_end(PEEK(segment->progress));
    return run->count && (end - 1) % SMALLEST_PAGE < run->count * sizeof(struct fdr_function);
}

/* If untimed records hide where the stall was, all their functions are timed for a while, so that
 * the next one shows. Then only the function that holds it stays timed. */
void untimed_explain_stall(struct track *track, uint32_t id, uint64_t stall, uint64_t now)
{
    const struct sink *sink = PEEK(track->sink);
    struct run run;
    read_run(track, &run);
    if (has_begun_a_page(track, &run)) {
        track->excused_until = now;
        return;
    }
    bool is_hidden = false;
    for (uint32_t i = 1; i < run.count; i++)
        is_hidden |= is_untimed(run.ids[i]);
    if (is_hidden) {
        for (uint32_t i = 0; i < run.count; i++)
            fast_suspect(sink, run.ids[i], stall, now);
        return;
    }
    if (fast_is_suspect(track->fast, id, now) ||
        (run.count && fast_is_suspect(track->fast, run.ids[run.count - 1], now)))
        fast_end_search(track->fast, now);
    fast_hold(sink, frame_id(track_top(track)), stall, now);
}
