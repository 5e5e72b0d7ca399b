/* The statistics of numbered groups of calls: of functions, stacks, or edges of a call graph. Every
 * report takes its figures from here. All zero is empty. Exact percentiles may need several rounds:
 *
 *     do
 *         for each call: statistics_add(&statistics, group, duration);
 *     while (!statistics_settle(&statistics));
 */
#ifndef TOOLS_STATS_STATISTICS_H
#define TOOLS_STATS_STATISTICS_H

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

/* From STAT_COUNT on, as llvm-xray calls them. */
#define STATISTIC_NAMES "count|min|med|90p|99p|max|sum"

static inline bool is_percentile(enum statistic statistic)
{
    return statistic >= STAT_MEDIAN && statistic <= STAT_99;
}

/* There may be millions, so keep it small. */
struct figures {
    uint64_t count, min, max, sum;
    uint64_t estimated; /* Calls that add only to the count and the sum. */
    uint64_t self;      /* These three are the caller's to set. */
    uint32_t more : 31, self_is_estimated : 1;
    /* Its number among the percentiles' groups, plus 1. Up to two timed calls need none: the median
     * and all above it are their maximum. */
    uint32_t ranked;
};

struct statistics {
    struct figures *groups;
    size_t group_count;
    struct percentiles *percentiles; /* NULL if none is wanted. */
    uint32_t ranked_count;
    bool counted, settled; /* The first round is over; the last one is. */
};

void statistics_want_percentiles(struct statistics *statistics);

/* The rare parts of statistics_add(). */
void statistics_grow(struct statistics *statistics, uint32_t group);
void statistics_start_ranking(struct statistics *statistics, struct figures *figures,
                              uint64_t third);

/* Returns the group's figures in the first round, and NULL in later ones. */
static inline struct figures *statistics_add(struct statistics *statistics, uint32_t group,
                                             uint64_t duration)
{
    if (group >= statistics->group_count)
        statistics_grow(statistics, group);
    struct figures *figures = &statistics->groups[group];
    if (statistics->counted) {
        if (figures->ranked && !statistics->settled)
            percentiles_add(statistics->percentiles, figures->ranked - 1, duration);
        return NULL;
    }
    if (figures->ranked)
        percentiles_add(statistics->percentiles, figures->ranked - 1, duration);
    else if (figures->count - figures->estimated == 2)
        statistics_start_ranking(statistics, figures, duration);
    figures->count++;
    figures->sum += duration;
    figures->min = duration < figures->min ? duration : figures->min;
    figures->max = duration > figures->max ? duration : figures->max;
    return figures;
}

/* The same for a call whose duration may be an estimate, which says nothing of how calls vary. */
static inline struct figures *statistics_add_or_estimate(struct statistics *statistics,
                                                         uint32_t group, uint64_t duration,
                                                         bool is_estimated)
{
    if (!is_estimated)
        return statistics_add(statistics, group, duration);
    if (statistics->counted)
        return NULL;
    if (group >= statistics->group_count)
        statistics_grow(statistics, group);
    struct figures *figures = &statistics->groups[group];
    figures->count++;
    figures->estimated++;
    figures->sum += duration;
    return figures;
}

/* Ends a round. If it returns false, add all the durations again. */
bool statistics_settle(struct statistics *statistics);

/* All zero for a group without calls. */
const struct figures *statistics_figures(const struct statistics *statistics, uint32_t group);

/* Without a timed call, only the count and the sum are known. The others are then 0. */
bool statistics_knows(const struct statistics *statistics, uint32_t group,
                      enum statistic statistic);

uint64_t statistics_get(const struct statistics *statistics, uint32_t group,
                        enum statistic statistic);

void statistics_free(struct statistics *statistics);

#endif
