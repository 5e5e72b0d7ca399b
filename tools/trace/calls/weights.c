/* A run's length is the sum of its gaps and of one clock read. Runs start and end at ever different
 * records, so many of them tell the gaps apart, and so do the short calls that had both ends timed.
 * The weights are fitted to a sample by expectation maximisation: share out each run by the
 * weights, and take each gap's mean share as its new weight. */
#include "tools/trace/calls/weights.h"

#include "fdr/base/clock.h"
#include "fdr/read/window.h"
#include "tools/base/array.h"
#include "tools/trace/functions/catalog.h"

#include <stdlib.h>
#include <sys/param.h>

/* Two more gaps stand for the runtime's own work: in any run, and in a call that it timed as a
 * test. */
enum { CLOCK_GAP = 1 << GAP_BITS, TEST_GAP, GAP_COUNT };
enum { STALL_NS = 20000 };
enum { TEST_PART = 50 }; /* A test that took more than this part of a stall was interrupted. */
enum { SAMPLE_PART = 8, SAMPLE_MIN = 512 << 10, SAMPLE_MAX = 4 << 20, PIECE_SIZE = 16 << 10 };
enum { ROUNDS = 80 };

struct sample {
    uint16_t *gaps; /* Of one run after another. */
    struct sampled_run {
        uint32_t gap_count;
        float ticks;
    } *runs;
    size_t gap_count, run_count;
};

static void mark_untimed(struct weights *weights, uint32_t id)
{
    if (id >= weights->id_limit) {
        uint32_t size = weights->id_limit / 8, new_size = MAX(2 * size, id / 8 + 1);
        weights->untimed_ids = array_resize(weights->untimed_ids, new_size, 1);
        memset(weights->untimed_ids + size, 0, new_size - size);
        weights->id_limit = 8 * new_size;
    }
    weights->untimed_ids[id / 8] |= 1U << id % 8;
}

/* `by_image` leads to an index into log->weights, plus 1. */
static struct weights *weights_of_image(struct log *log, struct table *by_image, uint32_t image)
{
    if (!table_get(by_image, image)) {
        struct weights *weights = array_new(1, sizeof *weights);
        weights->gaps = log->gap_weights;
        weights->stall_ticks = scale(STALL_NS, frequency_of(log), NS_PER_SECOND);
        ARRAY_ADD(log->weights, log->weights_count) = weights;
        table_set(by_image, image, (uint32_t)log->weights_count);
    }
    return log->weights[table_get(by_image, image) - 1];
}

static void inherit_ids(struct log *log, struct table *by_image, uint32_t image)
{
    for (uint32_t above = image; (above = catalog_parent(log->catalog, above));) {
        uint32_t number = table_get(by_image, above);
        const struct weights *theirs = number ? log->weights[number - 1] : NULL;
        for (uint32_t id = 0; theirs && id < theirs->id_limit; id++)
            if (may_be_untimed(theirs, id))
                mark_untimed(weights_of_image(log, by_image, image), id);
    }
}

static void find_untimed_ids(struct log *log)
{
    struct table by_image = {0}, heirs = {0};
    for (size_t i = 0; i < log->file.block_count; i++) {
        const struct fdr_untimed_block *block = (const void *)log->file.blocks[i].payload;
        if (log->file.blocks[i].type == FDR_BLOCK_UNTIMED && block->id < FDR_ID_LIMIT)
            mark_untimed(
                weights_of_image(log, &by_image, catalog_naming_image(log->catalog, block->image)),
                block->id);
    }
    for (struct log_thread *thread = log->threads; thread < log->threads + log->thread_count;
         thread++) {
        if (!table_get(&heirs, thread->naming_image))
            inherit_ids(log, &by_image, thread->naming_image);
        table_set(&heirs, thread->naming_image, 1);
        uint32_t number = table_get(&by_image, thread->naming_image);
        thread->weights = number ? log->weights[number - 1] : NULL;
    }
    table_free(&by_image);
    table_free(&heirs);
}

static void end_sampled_run(struct sample *sample, size_t first_gap, uint16_t own_gap,
                            uint64_t ticks)
{
    ARRAY_ADD(sample->gaps, sample->gap_count) = own_gap;
    ARRAY_ADD(sample->runs, sample->run_count) =
        (struct sampled_run){(uint32_t)(sample->gap_count - first_gap), (float)ticks};
}

static bool is_test(const struct weights *weights, uint32_t word_before,
                    const struct fdr_record *record, uint64_t ticks)
{
    struct fdr_record before = record_of_word(word_before, 0);
    return !fdr_is_exit(before.kind) && fdr_is_exit(record->kind) && before.id == record->id &&
           may_be_untimed(weights, record->id) && ticks < weights->stall_ticks / TEST_PART;
}

/* A run with a note in it is left out, since the runtime's slow path is part of its time. */
static void sample_piece(struct sample *sample, const struct log_thread *thread,
                         const uint8_t *bytes, size_t size)
{
    const struct weights *weights = thread->weights;
    struct fdr_record record = {0};
    uint64_t reading = 0;
    uint32_t last_word = 0;
    size_t first_gap = sample->gap_count;
    bool is_sound = false;
    enum timing timing = TIMING_UNSAID;
    for (size_t at = 0, step; at < size; at += step) {
        step = fdr_decode(thread->log->file.dialect, bytes + at, size - at, &record);
        if (!step || step > size - at)
            break;
        if (record.type != FDR_FUNCTION) {
            is_sound &= record.type == FDR_TSC_WRAP && record.kind == FDR_NOTE_JUMP;
            timing = record.type == FDR_TSC_WRAP ? timing_after(&record) : timing;
            continue;
        }
        uint32_t word = word_of_record(&record);
        ARRAY_ADD(sample->gaps, sample->gap_count) = (uint16_t)number_of_gap(last_word, word);
        if (!is_untimed(weights, &record, reading, timing)) {
            uint64_t ticks = MIN(record.ticks - reading, weights->stall_ticks);
            if (is_sound && sample->gap_count > first_gap + 1)
                end_sampled_run(sample, first_gap, CLOCK_GAP, ticks);
            else if (is_sound && is_test(weights, last_word, &record, ticks))
                end_sampled_run(sample, first_gap, TEST_GAP, ticks);
            else
                sample->gap_count = first_gap;
            first_gap = sample->gap_count;
            reading = record.ticks;
            is_sound = true;
        }
        last_word = word;
        timing = TIMING_UNSAID;
    }
    sample->gap_count = first_gap;
}

/* Takes the starts of runs from all over the log. */
static void take_sample(struct sample *sample, const struct log *log)
{
    uint64_t wanted = MIN(MAX(log->file.size / SAMPLE_PART, SAMPLE_MIN), SAMPLE_MAX);
    double share = MIN((double)wanted / (double)log->file.size, 1), due = PIECE_SIZE;
    struct text piece = {0};
    for (const struct slice *slice = log->slices; slice < log->slices + log->slice_count; slice++) {
        for (size_t i = 0; slice->thread->weights && i < slice->run_count; i++) {
            const struct fdr_run *run = &slice->runs[i];
            due += share * run->size;
            size_t size = MIN(run->size, (size_t)due);
            if (size < MIN(run->size, PIECE_SIZE))
                continue;
            due -= (double)size;
            size = fdr_read_at(log->file.fd, text_room(&piece, size), size, run->offset);
            sample_piece(sample, slice->thread, (const uint8_t *)piece.start, size);
        }
    }
    text_free(&piece);
}

/* Adds up, for each gap, by what factor the runs that hold it are longer than expected. */
static void compare_runs(const struct sample *sample, const float *weights, float *factors)
{
    const uint16_t *gaps = sample->gaps;
    for (const struct sampled_run *run = sample->runs; run < sample->runs + sample->run_count;
         gaps += run++->gap_count) {
        float expected = 0;
        for (size_t i = 0; i < run->gap_count; i++)
            expected += weights[gaps[i]];
        float factor = run->ticks / expected;
        for (size_t i = 0; i < run->gap_count; i++)
            factors[gaps[i]] += factor;
    }
}

static void fit(float *weights, const struct sample *sample)
{
    double ticks = 1;
    for (size_t i = 0; i < sample->run_count; i++)
        ticks += sample->runs[i].ticks;
    float mean = (float)(ticks / (double)(sample->gap_count + 1));
    struct {
        float counts[GAP_COUNT], factors[GAP_COUNT], ahead[GAP_COUNT];
    } *by_gap = array_new(1, sizeof *by_gap);
    uint16_t *seen = NULL;
    size_t seen_count = 0;
    for (size_t i = 0; i < GAP_COUNT; i++)
        by_gap->ahead[i] = weights[i] = mean;
    for (size_t i = 0; i < sample->gap_count; i++)
        if (by_gap->counts[sample->gaps[i]]++ == 0)
            ARRAY_ADD(seen, seen_count) = sample->gaps[i];
    /* Each round starts ahead of the last one's result, as in Nesterov's method. Without that, gaps
     * that mostly come together take thousands of rounds to part. */
    for (int round = 0; round < ROUNDS; round++) {
        compare_runs(sample, by_gap->ahead, by_gap->factors);
        float momentum = (float)round / (float)(round + 3);
        for (size_t i = 0; i < seen_count; i++) {
            uint16_t gap = seen[i];
            float weight =
                MAX(by_gap->ahead[gap] * by_gap->factors[gap] / by_gap->counts[gap], mean / 100);
            by_gap->ahead[gap] = MAX(weight + momentum * (weight - weights[gap]), weight / 2);
            weights[gap] = weight;
            by_gap->factors[gap] = 0;
        }
    }
    free(seen);
    free(by_gap);
}

void weigh_log(struct log *log)
{
    if (!fdr_find_block(&log->file, FDR_BLOCK_UNTIMED))
        return;
    bool is_fitted = log->gap_weights;
    if (!is_fitted)
        log->gap_weights = array_new(GAP_COUNT, sizeof *log->gap_weights);
    find_untimed_ids(log);
    if (is_fitted)
        return;
    struct sample sample = {0};
    take_sample(&sample, log);
    fit(log->gap_weights, &sample);
    free(sample.gaps);
    free(sample.runs);
}

void free_weights(struct log *log)
{
    for (size_t i = 0; i < log->weights_count; i++) {
        free(log->weights[i]->untimed_ids);
        free(log->weights[i]);
    }
    free(log->weights);
    free(log->gap_weights);
}
