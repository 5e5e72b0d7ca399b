#include "tools/stats/statistics.h"

#include "tools/base/array.h"

#include <stdlib.h>

void statistics_want_percentiles(struct statistics *statistics)
{
    static const unsigned percents[] = {50, 90, 99};
    statistics->percentiles = percentiles_new(percents, sizeof percents / sizeof *percents);
}

void statistics_grow(struct statistics *statistics, uint32_t group)
{
    while (group >= statistics->group_count)
        ARRAY_ADD(statistics->groups, statistics->group_count) =
            (struct figures){.min = UINT64_MAX};
}

void statistics_start_ranking(struct statistics *statistics, struct figures *figures,
                              uint64_t third)
{
    if (!statistics->percentiles)
        return;
    percentiles_add(statistics->percentiles, statistics->ranked_count, figures->min);
    percentiles_add(statistics->percentiles, statistics->ranked_count, figures->max);
    percentiles_add(statistics->percentiles, statistics->ranked_count, third);
    figures->ranked = ++statistics->ranked_count;
}

bool statistics_settle(struct statistics *statistics)
{
    statistics->counted = true;
    return statistics->settled = statistics->settled || !statistics->percentiles ||
                                 percentiles_settle(statistics->percentiles);
}

const struct figures *statistics_figures(const struct statistics *statistics, uint32_t group)
{
    static const struct figures none;
    return group < statistics->group_count && statistics->groups[group].count
               ? &statistics->groups[group]
               : &none;
}

bool statistics_knows(const struct statistics *statistics, uint32_t group, enum statistic statistic)
{
    const struct figures *figures = statistics_figures(statistics, group);
    return statistic < STAT_MIN || statistic > STAT_MAX || figures->count > figures->estimated;
}

uint64_t statistics_get(const struct statistics *statistics, uint32_t group,
                        enum statistic statistic)
{
    const struct figures *figures = statistics_figures(statistics, group);
    if (is_percentile(statistic) && figures->ranked)
        return percentiles_get(statistics->percentiles, figures->ranked - 1,
                               statistic - STAT_MEDIAN);
    switch (statistic) {
    case STAT_NONE:
        return 0;
    case STAT_COUNT:
        return figures->count;
    case STAT_MIN:
        return figures->count > figures->estimated ? figures->min : 0;
    case STAT_SUM:
        return figures->sum;
    default:
        return figures->max;
    }
}

void statistics_free(struct statistics *statistics)
{
    if (statistics->percentiles)
        percentiles_free(statistics->percentiles);
    free(statistics->groups);
}
