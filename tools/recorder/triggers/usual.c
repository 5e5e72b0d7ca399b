#include "tools/recorder/triggers/usual.h"

#include "fdr/base/clock.h"
#include "fdr/pool/snapshot.h"
#include "tools/base/array.h"
#include "tools/stats/call_tree.h"

#include <stdlib.h>
#include <sys/param.h>

/* The slow call waits to be saved meanwhile, so it looks further back only for want of calls. */
enum { FIRST_BYTES = 1 << 20, MOST_BYTES = 16 << 20, GROWTH = 4, CALLS_WANTED = 20 };
/* Searching for each of many slow calls would delay their saving until the ring has lost them. */
enum { KEPT_SAMPLES = 13, REST_FACTOR = 50 };

/* Outermost calls of the function, each followed by all that it called. Times are ticks. */
struct sample {
    uint32_t id;
    struct sampled {
        uint32_t id, depth, parent;
        uint64_t time; /* Its start while it is open, and then its length. */
        uint64_t blocked;
    } *calls;
    size_t count, whole_count; /* The second leaves out an outermost call that is open. */
    uint32_t depth, innermost;
    uint64_t *lengths; /* Of the outermost. */
    size_t length_count;
};

static void forget_open_call(struct sample *sample)
{
    sample->count = sample->whole_count;
    sample->depth = 0;
}

static void leave(struct sample *sample, uint64_t ticks)
{
    struct sampled *call = &sample->calls[sample->innermost];
    call->time = ticks - MIN(call->time, ticks);
    sample->innermost = call->parent;
    if (--sample->depth) {
        sample->calls[call->parent].blocked += call->blocked;
        return;
    }
    ARRAY_ADD(sample->lengths, sample->length_count) = call->time;
    sample->whole_count = sample->count;
}

static void take_piece(struct sample *sample, struct pool_piece piece, uint64_t until)
{
    struct fdr_record record;
    for (uint64_t before = piece.ticks; piece_take(&piece, &record) && record.ticks <= until;
         before = record.ticks) {
        if (record_enters(&record) && (sample->depth || record.id == sample->id)) {
            ARRAY_ADD(sample->calls, sample->count) =
                (struct sampled){record.id, sample->depth++, sample->innermost, record.ticks, 0};
            sample->innermost = (uint32_t)sample->count - 1;
        } else if (sample->depth && record_exits(&record)) {
            leave(sample, record.ticks);
        } else if (sample->depth && record.type == FDR_TSC_WRAP &&
                   record.kind == FDR_NOTE_BLOCKED) {
            sample->calls[sample->innermost].blocked += record.ticks - MIN(before, record.ticks);
        }
    }
}

static void take_snapshot(struct sample *sample, const struct pool_snapshot *snapshot,
                          const struct fdr_trigger_block *slow)
{
    /* In other processes the id may mean another function. */
    uint32_t naming = 0;
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->pieces[i].serial == slow->thread_serial)
            naming = snapshot->pieces[i].segment->naming;
    for (size_t i = 0, bytes = 0; i < snapshot->count && bytes < 2ULL * MOST_BYTES; i++) {
        const struct pool_piece *piece = &snapshot->pieces[i];
        if (!i || piece[-1].serial != piece->serial || piece[-1].sequence + 1 != piece->sequence)
            forget_open_call(sample);
        if (piece->ticks > slow->start_ticks ||
            (piece->segment->naming != naming && piece->segment->thread.image != slow->image)) {
            forget_open_call(sample);
            continue;
        }
        take_piece(sample, *piece, slow->start_ticks);
        bytes += piece->size;
    }
    forget_open_call(sample);
}

static int lowest_first(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void text_sample(struct text *payload, struct sample *sample)
{
    qsort(sample->lengths, sample->length_count, sizeof *sample->lengths, lowest_first);
    struct call_tree tree = {.long_call = UINT64_MAX};
    uint64_t longest = sample->lengths[(sample->length_count - 1) * 9 / 10];
    bool is_usual = false;
    for (const struct sampled *call = sample->calls; call < sample->calls + sample->count; call++) {
        is_usual = call->depth ? is_usual : call->time <= longest;
        if (is_usual)
            call_tree_add(&tree, call->depth, call->id, call->time,
                          call->blocked ? &(struct waits){.blocked = call->blocked} : NULL);
    }
    text_usual_call(payload, &(struct usual_call){sample->length_count,
                                                  sample->lengths[sample->length_count / 2],
                                                  tree.nodes, tree.count});
    call_tree_free(&tree);
}

/* Returns how many calls it has found. `lacks_records` says that the ring ended the search. */
static size_t text_from_ring(struct text *payload, const struct pool *pool,
                             const struct fdr_trigger_block *slow, bool *lacks_records)
{
    uint64_t *seals = NULL; /* When each chunk before the slow call was sealed. */
    size_t seal_count = 0, count = 0;
    FOR_EACH_CHUNK(chunk, pool) {
        uint64_t sealed = chunk->sealed_ticks;
        if (sealed && sealed < slow->start_ticks)
            ARRAY_ADD(seals, seal_count) = sealed;
    }
    if (seal_count)
        qsort(seals, seal_count, sizeof *seals, lowest_first);

    for (size_t bytes = FIRST_BYTES, is_done = false; !is_done; bytes *= GROWTH) {
        size_t older = seal_count - MIN(seal_count, bytes / pool->shape.chunk_size);
        struct sample sample = {.id = slow->id};
        struct pool_snapshot snapshot;
        if (pool_snapshot(pool, older ? seals[older] : 0, false, &snapshot))
            break;
        take_snapshot(&sample, &snapshot, slow);
        bool is_sound = pool_snapshot_free(pool, &snapshot);
        *lacks_records = bytes < MOST_BYTES && sample.length_count < CALLS_WANTED;
        is_done = !older || !*lacks_records;
        if (is_done && is_sound && (count = sample.length_count))
            text_sample(payload, &sample);
        free(sample.calls);
        free(sample.lengths);
    }
    free(seals);
    return count;
}

/* One long call may push the usual ones out of reach, and leave only other slow ones. So an earlier
 * sample of the function stays until there is a good new one. */
struct bytes usual_block(const struct pool *pool, const struct fdr_trigger_block *slow)
{
    static struct kept {
        uint32_t image, id;
        size_t count;
        struct text payload;
        uint64_t next_search_ns;
    } all[KEPT_SAMPLES];
    struct kept *kept = &all[slow->id % KEPT_SAMPLES], fresh = {slow->image, slow->id, .count = 0};
    bool is_same = kept->image == fresh.image && kept->id == fresh.id;
    if (is_same && clock_ns(CLOCK_MONOTONIC) < kept->next_search_ns)
        return (struct bytes){kept->payload.start, kept->payload.size};
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool lacks_records = true;
    fresh.count = text_from_ring(&fresh.payload, pool, slow, &lacks_records);
    if (is_same && fresh.count < MIN(kept->count, CALLS_WANTED)) {
        text_free(&fresh.payload);
    } else {
        text_free(&kept->payload);
        *kept = fresh;
    }
    uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    kept->next_search_ns = lacks_records ? 0 : clock_ns(CLOCK_MONOTONIC) + REST_FACTOR * cost;
    return (struct bytes){kept->payload.start, kept->payload.size};
}
