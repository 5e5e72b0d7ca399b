#include "tools/trace/calls/untimed.h"

/* A run has stalled if it lasts this many times as long as its gaps usually do, and long. */
enum { STALL_FACTOR = 8 };

/* Stands in a run for a payload. No function record has this word. */
enum { PAYLOAD_WORD = 1 };

static void match_unusual_word(struct matcher *matcher, uint32_t word, uint64_t ticks,
                               bool is_estimated)
{
    struct fdr_record record = record_of_word(word, ticks);
    if (word == PAYLOAD_WORD)
        join_next_payload(matcher);
    else
        match_function(matcher, &record, is_estimated);
}

/* Matches some of the run's records, as if it began at `ticks`. */
__attribute__((always_inline)) static inline void
spread_with(const struct untimed_run *run, uint32_t first, uint32_t end, struct span ticks,
            float ticks_per_weight, struct span window)
{
    struct matcher *matcher = run->matcher;
    struct tick_scale scale = matcher->log->scale;
    const struct untimed_record *next = run->records + first, *last = run->records + end;
    while (next < last) {
        struct cursor cursor = matcher->cursor;
        struct fdr_record record = {0};
        cursor.window = window;
        for (; next < last; next++) {
            uint64_t offset = (uint64_t)(int64_t)(next->weight * ticks_per_weight);
            record = record_of_word(next->word, MIN(ticks.start + offset, ticks.end));
            if (record.has_jumped || !is_usual(&cursor, &record))
                break;
            match_usual(&cursor, &record, time_of(scale, record.ticks), true);
        }
        matcher->cursor = cursor;
        if (next < last)
            match_unusual_word(matcher, next++->word, record.ticks, true);
    }
}

static void spread(const struct untimed_run *run, uint32_t first, uint32_t end, uint64_t start,
                   uint64_t length, float ticks_per_weight)
{
    const struct span all = {0, UINT64_MAX}, window = run->matcher->cursor.window,
                      ticks = {start, start + length};
    if (window.start == all.start && window.end == all.end)
        spread_with(run, first, end, ticks, ticks_per_weight, all);
    else
        spread_with(run, first, end, ticks, ticks_per_weight, window);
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
    spread(run, 0, gap, run->ticks, length, scale);
    uint64_t ticks = run->ticks,
             offset = gap ? MIN((uint64_t)(run->records[gap - 1].weight * scale), length) : 0;
    for (struct delay *delay = delays; delay < end; delay++) {
        if (delay->kind)
            match_delay(matcher, *delay, ticks + offset, true);
        ticks += delay->ticks;
        *delay = (struct delay){0};
    }
    spread(run, gap, run->count, ticks, length, scale);
    run->has_delays = false;
}

/* `next_word` is that of the record with the reading, or 0. */
static inline void end_run(struct untimed_run *run, uint64_t ticks, uint32_t next_word)
{
    if (run->count) {
        float whole = run->weight + weight_of_gap(run->weights, run->last_word, next_word);
        uint64_t length = MIN(ticks - MIN(run->ticks, ticks), LOG_TIME_MAX / 2);
        if (run->has_delays || has_stalled(run, length, whole))
            end_delayed_run(run, length, whole);
        else
            spread(run, 0, run->count, run->ticks, length, (float)(int64_t)length / whole);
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
    end_run(run, ticks, 0);
}

void untimed_take(struct untimed_run *run, const struct fdr_record *record, enum timing timing)
{
    if (is_untimed(run->weights, record, run->ticks, timing)) {
        add_to_run(run, word_of_record(record));
        return;
    }
    end_run(run, record->ticks, word_of_record(record));
    match_function(run->matcher, record, false);
}

/* Adds untimed records to the run; returns where something else stands. */
static const struct fdr_function *extend_run(struct untimed_run *run, const struct fdr_function *at,
                                             const struct fdr_function *last, uint64_t clock)
{
    /* Copies, which the compiler can keep in registers. */
    struct weights weights = *run->weights;
    struct untimed_run copy = {.weights = &weights,
                               .records = run->records,
                               .count = run->count,
                               .last_word = run->last_word,
                               .weight = run->weight};
    for (uint64_t reading = run->ticks; at < last; at++) {
        struct fdr_record record = {.ticks = clock};
        if (!fdr_decode_function(*at, &record) ||
            !is_untimed(&weights, &record, reading, TIMING_UNSAID))
            break;
        add_to_run(&copy, at->id_and_kind);
    }
    run->count = copy.count;
    run->last_word = copy.last_word;
    run->weight = copy.weight;
    return at;
}

const uint8_t *untimed_take_plain(struct untimed_run *run, const uint8_t *start, const uint8_t *end,
                                  uint64_t *clock)
{
    struct cursor *cursor = &run->matcher->cursor;
    const struct fdr_function *at = (const void *)start,
                              *last = at + (size_t)(end - start) / sizeof *at;
    struct fdr_record record = {.ticks = *clock};
    for (;
         (at = extend_run(run, at, last, record.ticks)) < last && fdr_decode_function(*at, &record);
         at++) {
        end_run(run, record.ticks, at->id_and_kind);
        if (is_usual(cursor, &record))
            match_usual(cursor, &record, time_of(run->matcher->log->scale, record.ticks), false);
        else
            match_unusual_word(run->matcher, at->id_and_kind, record.ticks, false);
    }
    *clock = record.ticks;
    return (const uint8_t *)at;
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
