#include "tools/top/live.h"

#include "tools/top/feed.h"

struct live live = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct drain *drain;
static struct tally newest; /* Since the last look. */
static uint64_t looked_at;

static void read_part(int fd)
{
    trace_next_part(live.trace, fd);
    tally_add_part(&newest, live.trace);
}

static size_t drain_between_looks(void)
{
    pthread_mutex_lock(&live.lock);
    size_t count = drain_round(drain);
    pthread_mutex_unlock(&live.lock);
    return count;
}

void live_start(struct recorder *recorder, const char *name)
{
    live.trace = trace_open_for_parts(name);
    feed_start(&recorder->pool, recorder->options.min_duration_ns, read_part);
    drain_start(drain = &recorder->drain, &recorder->pool, -1);
    drain->take = feed_take;
    recorder->drain_elsewhere = drain_between_looks;
}

void live_start_clock(void)
{
    looked_at = clock_ns(CLOCK_MONOTONIC);
}

static void renew_tallies(void)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    newest.ns = now - looked_at;
    looked_at = now;
    tally_merge(&live.overall, &newest);
    tally_free(&live.recent);
    live.recent = newest;
    newest = (struct tally){0};
    tally_settle(&live.recent, live.trace->function_count);
    tally_settle(&live.overall, live.trace->function_count);
}

void live_look(void)
{
    pthread_mutex_lock(&live.lock);
    feed_note_gone_processes();
    drain_peek(drain);
    feed_finish_part();
    renew_tallies();
    pthread_mutex_unlock(&live.lock);
}

void live_end(uint64_t end_ticks)
{
    pthread_mutex_lock(&live.lock);
    feed_expect_end();
    drain_peek(drain);
    feed_end(end_ticks);
    renew_tallies();
    pthread_mutex_unlock(&live.lock);
}
