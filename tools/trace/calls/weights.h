/* Which of a log's functions may be untimed, and how long the gap between two records usually is.
 */
#ifndef TOOLS_TRACE_CALLS_WEIGHTS_H
#define TOOLS_TRACE_CALLS_WEIGHTS_H

#include "fdr/base/hash.h"
#include "tools/trace/source.h"

enum { GAP_BITS = 14 };

/* For the threads that share their ids. */
struct weights {
    uint8_t *untimed_ids; /* A bit for each below the limit. */
    uint32_t id_limit;
    uint64_t stall_ticks; /* A run that is shorter has not stalled. */
    const float *gaps;    /* By number_of_gap(): in ticks, and above 0. A log has one such table. */
};

/* A function record in 32 bits: as the log has it, with the lowest set if the call has jumped. */
static inline uint32_t word_of_record(const struct fdr_record *record)
{
    return fdr_function(record->id, record->kind, 0).id_and_kind | record->has_jumped;
}

static inline struct fdr_record record_of_word(uint32_t word, uint64_t ticks)
{
    struct fdr_function bytes = {word, 0};
    return (struct fdr_record){.ticks = ticks,
                               .kind = fdr_function_kind(bytes),
                               .has_jumped = word & 1,
                               .id = fdr_function_id(bytes)};
}

static inline bool may_be_untimed(const struct weights *weights, uint32_t id)
{
    return id < weights->id_limit && weights->untimed_ids[id / 8] >> id % 8 & 1;
}

/* What the note before a function record says of it. */
enum timing { TIMING_UNSAID, TIMING_READ, TIMING_SKIPPED };

static inline enum timing timing_after(const struct fdr_record *note)
{
    return note->kind == FDR_NOTE_SEGMENT ? TIMING_UNSAID
           : note->is_untimed             ? TIMING_SKIPPED
                                          : TIMING_READ;
}

/* `reading` is the time of the last timed record. */
static inline bool is_untimed(const struct weights *weights, const struct fdr_record *record,
                              uint64_t reading, enum timing timing)
{
    return record->ticks == reading &&
           (record->has_jumped        ? record->is_untimed
            : timing == TIMING_UNSAID ? may_be_untimed(weights, record->id)
                                      : timing == TIMING_SKIPPED);
}

/* The records on both sides of a gap tell which code ran in it. A few gaps share a number. */
static inline uint32_t number_of_gap(uint32_t word_before, uint32_t word_after)
{
    return (uint32_t)(((uint64_t)word_before << 32 | word_after) * HASH_FACTOR >> (64 - GAP_BITS));
}

static inline float weight_of_gap(const struct weights *weights, uint32_t word_before,
                                  uint32_t word_after)
{
    return weights->gaps[number_of_gap(word_before, word_after)];
}

/* Gives weights to each thread that may have untimed records. The log must be divided.
 * If it has `gap_weights` already, they are not fitted anew. */
void weigh_log(struct log *log);
void free_weights(struct log *log);

#endif
