/* The self times of each function or stack in one log, as sums that give a mean and its variance.
 * Long ones are summed apart by their size, so that they can be left out later. All zero is empty.
 */
#ifndef TOOLS_STATS_SAMPLES_H
#define TOOLS_STATS_SAMPLES_H

#include <stddef.h>
#include <stdint.h>

/* Tier 0 has the times below 16 us, and each further one reaches four times as high. */
enum { TIERS = 9, FIRST_TIER_BITS = 14 };

static inline uint64_t tier_start(size_t tier)
{
    return tier ? 1ULL << (FIRST_TIER_BITS + 2 * (tier - 1)) : 0;
}

struct sums {
    double count, sum, squares;
    double blocked; /* A part of the sum. */
};

struct samples {
    struct sample {
        struct sums short_calls;
        struct sums *long_calls; /* By tier; NULL while there are none. */
    } *groups;
    size_t group_count;
};

void samples_add(struct samples *samples, uint32_t group, uint64_t self, uint64_t blocked);

/* Of the times in the tiers below `end_tier`. */
struct sums samples_get(const struct samples *samples, uint32_t group, size_t end_tier);

static inline void sums_add(struct sums *sums, struct sums more)
{
    *sums = (struct sums){sums->count + more.count, sums->sum + more.sum,
                          sums->squares + more.squares, sums->blocked + more.blocked};
}

static inline struct sums sums_of(double value)
{
    return (struct sums){1, value, value * value, 0};
}

void samples_free(struct samples *samples);

#endif
