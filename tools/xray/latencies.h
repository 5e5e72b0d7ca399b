/* The statistics that llvm-xray keeps of a group of durations. All zero is empty. */
#ifndef TOOLS_XRAY_LATENCIES_H
#define TOOLS_XRAY_LATENCIES_H

#include "tools/stats/percentiles.h"

enum statistic {
    STAT_NONE,
    STAT_COUNT,
    STAT_MIN,
    STAT_MEDIAN,
    STAT_90,
    STAT_99,
    STAT_MAX,
    STAT_SUM
};

#define STATISTIC_NAMES "count|min|med|90p|99p|max|sum"

static inline bool is_percentile(enum statistic statistic)
{
    return statistic >= STAT_MEDIAN && statistic <= STAT_99;
}

struct latencies {
    struct latency {
        uint64_t count, min, max, sum;
    } *groups;
    size_t capacity;
    struct percentiles *percentiles; /* NULL if none is wanted. */
    bool counted, settled;           /* The first round is over; the last one is. */
};

void latencies_want_percentiles(struct latencies *latencies);
void latencies_grow(struct latencies *latencies, uint32_t group);

static inline void latencies_add(struct latencies *latencies, uint32_t group, uint64_t ticks)
{
    if (latencies->percentiles && !latencies->settled)
        percentiles_add(latencies->percentiles, group, ticks);
    if (latencies->counted)
        return;
    if (group >= latencies->capacity)
        latencies_grow(latencies, group);
    struct latency *latency = &latencies->groups[group];
    latency->count++;
    latency->sum += ticks;
    latency->min = ticks < latency->min ? ticks : latency->min;
    latency->max = ticks > latency->max ? ticks : latency->max;
}

/* Ends a round. If it returns false, add all the durations again. */
bool latencies_settle(struct latencies *latencies);

/* A count, or seconds. */
double latencies_get(const struct latencies *latencies, uint32_t group, enum statistic statistic,
                     uint64_t ticks_per_second);

void latencies_free(struct latencies *latencies);

#endif
