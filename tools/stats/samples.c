#include "tools/stats/samples.h"

#include "tools/base/array.h"

#include <stdlib.h>

void samples_add(struct samples *samples, uint32_t group, uint64_t self, uint64_t blocked)
{
    while (group >= samples->group_count)
        ARRAY_ADD(samples->groups, samples->group_count) = (struct sample){0};
    struct sample *sample = &samples->groups[group];
    size_t tier = 0;
    while (tier + 1 < TIERS && self >= tier_start(tier + 1))
        tier++;
    if (tier && !sample->long_calls)
        sample->long_calls = array_new(TIERS, sizeof *sample->long_calls);
    struct sums sums = sums_of((double)self);
    sums.blocked = (double)blocked;
    sums_add(tier ? &sample->long_calls[tier] : &sample->short_calls, sums);
}

struct sums samples_get(const struct samples *samples, uint32_t group, size_t end_tier)
{
    if (group >= samples->group_count)
        return (struct sums){0};
    const struct sample *sample = &samples->groups[group];
    struct sums sums = sample->short_calls;
    for (size_t tier = 1; tier < end_tier && sample->long_calls; tier++)
        sums_add(&sums, sample->long_calls[tier]);
    return sums;
}

void samples_free(struct samples *samples)
{
    for (size_t i = 0; i < samples->group_count; i++)
        free(samples->groups[i].long_calls);
    free(samples->groups);
}
