#include "tools/top/histogram.h"

#include "tools/base/array.h"

#include <stdlib.h>
#include <sys/param.h>

uint64_t *histogram_new_group(struct histogram *histogram, unsigned group)
{
    return histogram->groups[group] = array_new(BUCKETS, sizeof(uint64_t));
}

static uint64_t bucket_width(unsigned group)
{
    return group ? 1ULL << (group - 1) : 1;
}

static uint64_t bucket_start(unsigned group, unsigned bucket)
{
    return (group ? BUCKETS + bucket : bucket) * bucket_width(group);
}

#define FOR_EACH_BUCKET(group, bucket, histogram)                 \
    for (unsigned(group) = 0; (group) < BUCKET_GROUPS; (group)++) \
        for (unsigned(bucket) = 0; (histogram)->groups[group] && (bucket) < BUCKETS; (bucket)++)

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return;
    into->min = into->count ? MIN(into->min, from->min) : from->min;
    into->max = MAX(into->max, from->max);
    into->count += from->count;
    FOR_EACH_BUCKET(group, bucket, from)
    {
        if (!into->groups[group])
            histogram_new_group(into, group);
        into->groups[group][bucket] += from->groups[group][bucket];
    }
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t index = (uint64_t)((__uint128_t)histogram->count * percent / 100), seen = 0;
    if (index + 1 >= histogram->count)
        return histogram->max;
    FOR_EACH_BUCKET(group, bucket, histogram)
    {
        if ((seen += histogram->groups[group][bucket]) > index) {
            uint64_t middle = bucket_start(group, bucket) + bucket_width(group) / 2;
            return MIN(MAX(middle, histogram->min), histogram->max);
        }
    }
    return histogram->max;
}

uint64_t histogram_floor(uint64_t value)
{
    unsigned shift = histogram_shift(value);
    return value >> shift << shift;
}

uint64_t histogram_count_below(const struct histogram *histogram, uint64_t value)
{
    uint64_t count = 0, floor = histogram_floor(value);
    FOR_EACH_BUCKET(group, bucket, histogram)
    count += bucket_start(group, bucket) < floor ? histogram->groups[group][bucket] : 0;
    return count;
}

void histogram_free(struct histogram *histogram)
{
    for (unsigned group = 0; group < BUCKET_GROUPS; group++)
        free(histogram->groups[group]);
    *histogram = (struct histogram){0};
}
