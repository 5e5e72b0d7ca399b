/* Counts durations in buckets that are 1/32 as wide as their values, so its size does not follow
 * their number. All zero is empty. */
#ifndef TOOLS_TOP_HISTOGRAM_H
#define TOOLS_TOP_HISTOGRAM_H

#include <stdint.h>

/* Group 0 has the values below BUCKETS, and each further one those up to the next power of two. */
enum { BUCKET_BITS = 5, BUCKETS = 1 << BUCKET_BITS, BUCKET_GROUPS = 64 - BUCKET_BITS + 1 };

struct histogram {
    uint64_t count, min, max;
    uint64_t *groups[BUCKET_GROUPS]; /* NULL until one is needed. */
};

uint64_t *histogram_new_group(struct histogram *histogram, unsigned group);

/* How many of the value's low bits its bucket does not tell. */
static inline unsigned histogram_shift(uint64_t value)
{
    return 63U - BUCKET_BITS - (unsigned)__builtin_clzll(value | BUCKETS);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = histogram_shift(value), group = shift + (value >= BUCKETS);
    uint64_t *buckets = histogram->groups[group];
    (buckets ? buckets : histogram_new_group(histogram, group))[(value >> shift) % BUCKETS]++;
    if (!histogram->count++ || value < histogram->min)
        histogram->min = value;
    if (value > histogram->max)
        histogram->max = value;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* As in percentiles.h, but off by up to 1/64. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* The least value of the bucket that has this one. */
uint64_t histogram_floor(uint64_t value);

/* How many values lie in the buckets before the one that has this value. */
uint64_t histogram_count_below(const struct histogram *histogram, uint64_t value);

/* Leaves it empty. */
void histogram_free(struct histogram *histogram);

#endif
