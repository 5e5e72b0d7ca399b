#include "tools/trace/calls/untimed.h"

#include "tools/trace/calls/weights.h"

/* A run has stalled if it lasts this many times as long as its gaps usually do, and long. */
enum { STALL_FACTOR = 8 };

/* Stands in a run for a payload. No function record has this word. */
enum { PAYLOAD_WORD = 1 };

static inline void match_word(struct matcher *matcher, struct cursor *cursor, uint32_t word,
                              uint64_t ticks, bool is_estimated)
{
    struct fdr_record record = record_of_word(word, ticks);
    if (!record.has_jumped && is_usual(cursor, &record)) {
        match_usual(cursor, &record, time_of(matcher->log->scale, ticks), is_estimated);
        return;
    }
    struct fdr_record unusual = record_of_word(word, ticks);
    matcher->cursor = *cursor;
    if (word == PAYLOAD_WORD)
        join_next_payload(matcher);
    else
        match_function(matcher, &unusual, is_estimated);
    *cursor = matcher->cursor;
}

/* Matches some of the run's records, as if it began at `ticks`. */
static inline void spread(const struct untimed_run *run, struct cursor *cursor, uint32_t first,
                          uint32_t end, uint64_t ticks, uint64_t length, float scale)
{
    for (const struct untimed_record *record = run->records + first; record < run->records + end;
         record++) {
        uint64_t offset = (uint64_t)(int64_t)(record->weight * scale);
        match_word(run->matcher, cursor, record->word, ticks + MIN(offset, length), true);
    }
}

/* Only the outermost call of a run is sure to hold what happened during it. Returns the record
 * after that call's heaviest gap. */
static uint32_t outermost_gap(const struct untimed_run *run, float whole)
{
    uint32_t best = 0;
    int64_t depth = 0, least_depth = 0;
    float before = 0, heaviest = 0;
    for (uint32_t i = 0; i <= run->count; i++) {
        float after = i < run->count ? run->records[i].weight : whole;
        if (depth < least_depth || (depth == least_depth && after - before >= heaviest)) {
            best = i;
            least_depth = depth;
            heaviest = after - before;
        }
        before = after;
        if (i < run->count && run->records[i].word != PAYLOAD_WORD)
            depth += fdr_is_exit(record_of_word(run->records[i].word, 0).kind) ? -1 : 1;
    }
    return best;
}

static inline bool has_stalled(const struct untimed_run *run, uint64_t length, float whole)
{
    return length > run->weights->stall_ticks && (float)length > STALL_FACTOR * whole;
}

/* Waits and stalls are not spread, or every short call of the run would seem to have been slow. */
static void end_delayed_run(struct untimed_run *run, uint64_t length, float whole)
{
    struct matcher *matcher = run->matcher;
    struct delay *delays = run->delays, *end = delays + sizeof run->delays / sizeof *delays;
    for (struct delay *delay = delays; delay < end; delay++)
        length -= delay->ticks = MIN(delay->ticks, length);
    if (has_stalled(run, length, whole)) {
        delays[NOTE_STALL - NOTE_FAULTS] = (struct delay){NOTE_STALL, length - (uint64_t)whole, 1};
        length = (uint64_t)whole;
    }
    uint32_t gap = outermost_gap(run, whole);
    float scale = (float)length / whole;
    spread(run, &matcher->cursor, 0, gap, run->ticks, length, scale);
    uint64_t ticks = run->ticks,
             offset = gap ? MIN((uint64_t)(run->records[gap - 1].weight * scale), length) : 0;
    for (struct delay *delay = delays; delay < end; delay++) {
        if (delay->kind)
            match_delay(matcher, *delay, ticks + offset, true);
        ticks += delay->ticks;
        *delay = (struct delay){0};
    }
    spread(run, &matcher->cursor, gap, run->count, ticks, length, scale);
    run->has_delays = false;
}

/* `cursor` stands for the matcher's. `next_word` is that of the record with the reading, or 0. */
__attribute__((always_inline)) static inline void
end_run(struct untimed_run *run, struct cursor *cursor, uint64_t ticks, uint32_t next_word)
{
    if (run->count) {
        float whole = run->weight + weight_of_gap(run->weights, run->last_word, next_word);
        uint64_t length = MIN(ticks - MIN(run->ticks, ticks), LOG_TIME_MAX / 2);
        if (run->has_delays || has_stalled(run, length, whole)) {
            run->matcher->cursor = *cursor;
            end_delayed_run(run, length, whole);
            *cursor = run->matcher->cursor;
        } else {
            spread(run, cursor, 0, run->count, run->ticks, length, (float)(int64_t)length / whole);
        }
    }
    run->count = 0;
    run->weight = 0;
    run->ticks = ticks;
    run->last_word = next_word;
}

static inline void add_to_run(struct untimed_run *run, uint32_t word)
{
    run->weight += weight_of_gap(run->weights, run->last_word, word);
    run->records[run->count++] = (struct untimed_record){run->last_word = word, run->weight};
}

void untimed_end(struct untimed_run *run, uint64_t ticks)
{
    end_run(run, &run->matcher->cursor, ticks, 0);
}

void untimed_take(struct untimed_run *run, const struct fdr_record *record, bool was_read)
{
    if (!was_read && is_untimed(run->weights, record, run->ticks)) {
        add_to_run(run, word_of_record(record));
        return;
    }
    end_run(run, &run->matcher->cursor, record->ticks, word_of_record(record));
    match_function(run->matcher, record, false);
}

const uint8_t *untimed_take_plain(struct untimed_run *run, const uint8_t *at, const uint8_t *end,
                                  uint64_t *clock)
{
    struct cursor cursor = run->matcher->cursor;
    struct fdr_record record = {.ticks = *clock};
    for (; (size_t)(end - at) >= sizeof(struct fdr_function) &&
           fdr_decode_function(*(const struct fdr_function *)at, &record);
         at += sizeof(struct fdr_function)) {
        uint32_t word = word_of_record(&record);
        if (is_untimed(run->weights, &record, run->ticks)) {
            add_to_run(run, word);
        } else {
            end_run(run, &cursor, record.ticks, word);
            match_word(run->matcher, &cursor, word, record.ticks, false);
        }
    }
    run->matcher->cursor = cursor;
    *clock = record.ticks;
    return at;
}

void untimed_take_payload(struct untimed_run *run)
{
    if (run->count)
        run->records[run->count++] = (struct untimed_record){PAYLOAD_WORD, run->weight};
    else
        join_next_payload(run->matcher);
}

void untimed_take_delay(struct untimed_run *run, struct delay delay, uint64_t ticks)
{
    if (!run->count) {
        match_delay(run->matcher, delay, ticks, false);
        return;
    }
    struct delay *sum = &run->delays[delay.kind - NOTE_FAULTS];
    *sum = (struct delay){delay.kind, sum->ticks + delay.ticks, sum->count + delay.count};
    run->has_delays = true;
}
