/* A round counts how often each value occurs in each group. If the table outgrows its limit, values
 * lose low bits until it fits, and a percentile is then only known to lie in a range. The next
 * round counts the values in each such range, as a group of their own. */
#include "tools/stats/percentiles.h"

#include "fdr/base/hash.h"
#include "tools/base/array.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 1 << 12, SLOTS_LIMIT = 1 << 20, SLOTS_FOR_A_GROUP = 8, LEAST_PRECISION = 2 };

struct tally {
    uint64_t value;
    uint32_t group;
    uint32_t count; /* 0 in a free slot. A full tally is continued by another. */
};

/* The percentile is the value of this rank among those from `low` to `low + spread`. */
struct range {
    uint64_t low, spread, rank;
};

/* Most calls are short ones of a few functions. In the first round, such groups count their small
 * values in a plain array, which spares them the table's collisions. */
enum { SMALL = 1024, HOT_AFTER = 4096, HOT_GROUPS_LIMIT = 512 };

struct group {
    uint64_t small_values;
    uint64_t *small_counts; /* By value; NULL unless the group is hot. */
};

struct percentiles {
    const unsigned *percents;
    size_t percent_count, group_count, hot_count;
    struct group *groups;
    struct range *ranges; /* By group, then percent. NULL in the first round. */

    struct tally *slots;
    size_t slot_count, used;
    unsigned precision; /* How many of a value's highest bits are kept. */
};

static uint64_t dropped_bits(uint64_t value, unsigned precision)
{
    return UINT64_MAX >> __builtin_clzll(value | 1) >> 1 >> (precision - 1);
}

static inline struct tally *slot_for(const struct percentiles *p, struct tally tally)
{
    size_t at = (tally.value + ((uint64_t)tally.group << 32)) * HASH_FACTOR >> 32;
    for (;; at++) {
        struct tally *slot = &p->slots[at & (p->slot_count - 1)];
        if (!slot->count || (slot->value == tally.value && slot->group == tally.group &&
                             slot->count <= UINT32_MAX - tally.count))
            return slot;
    }
}

static inline void count(struct percentiles *p, struct tally tally)
{
    tally.value &= ~dropped_bits(tally.value, p->precision);
    struct tally *slot = slot_for(p, tally);
    p->used += !slot->count;
    tally.count += slot->count;
    *slot = tally;
}

static void new_table(struct percentiles *p, size_t slot_count)
{
    p->slots = array_new(slot_count, sizeof *p->slots);
    p->slot_count = slot_count;
    p->used = 0;
}

static void rebuild(struct percentiles *p, size_t slot_count)
{
    struct tally *old = p->slots;
    size_t old_count = p->slot_count;
    new_table(p, slot_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].count)
            count(p, old[i]);
    free(old);
}

static void make_room(struct percentiles *p)
{
    bool may_grow = p->slot_count < SLOTS_LIMIT ||
                    p->slot_count < p->group_count * SLOTS_FOR_A_GROUP ||
                    p->precision == LEAST_PRECISION;
    if (may_grow) {
        rebuild(p, 2 * p->slot_count);
        return;
    }
    while (p->used > p->slot_count / 3 && p->precision > LEAST_PRECISION) {
        p->precision = p->precision > 12 ? 12 : p->precision - 2;
        rebuild(p, p->slot_count);
    }
}

static void start_round(struct percentiles *p)
{
    new_table(p, FIRST_SLOTS);
    p->precision = 64;
}

struct percentiles *percentiles_new(const unsigned *percents, size_t count)
{
    struct percentiles *p = array_new(1, sizeof *p);
    p->percents = percents;
    p->percent_count = count;
    start_round(p);
    return p;
}

static void add(struct percentiles *p, struct tally tally)
{
    count(p, tally);
    if (p->used > p->slot_count / 2)
        make_room(p);
}

__attribute__((noinline)) static void add_slowly(struct percentiles *p, uint32_t group,
                                                 uint64_t value)
{
    if (p->ranges) {
        for (size_t i = group * p->percent_count; i < (group + 1) * p->percent_count; i++)
            if (p->ranges[i].spread && value - p->ranges[i].low <= p->ranges[i].spread)
                add(p, (struct tally){value - p->ranges[i].low, (uint32_t)i, 1});
        return;
    }
    while (group >= p->group_count)
        ARRAY_ADD(p->groups, p->group_count) = (struct group){0};
    if (value < SMALL && ++p->groups[group].small_values == HOT_AFTER &&
        p->hot_count++ < HOT_GROUPS_LIMIT)
        p->groups[group].small_counts = array_new(SMALL, sizeof(uint64_t));
    add(p, (struct tally){value, group, 1});
}

void percentiles_add(struct percentiles *p, uint32_t group, uint64_t value)
{
    if (value < SMALL && group < p->group_count && p->groups[group].small_counts)
        p->groups[group].small_counts[value]++;
    else
        add_slowly(p, group, value);
}

static void add_small_counts(struct percentiles *p)
{
    for (uint32_t group = 0; group < p->group_count; group++) {
        uint64_t *counts = p->groups[group].small_counts;
        for (uint64_t value = 0; counts && value < SMALL; value++) {
            for (uint32_t part; counts[value]; counts[value] -= part) {
                part = counts[value] < UINT32_MAX ? (uint32_t)counts[value] : UINT32_MAX;
                add(p, (struct tally){value, group, part});
            }
        }
        free(counts);
        p->groups[group].small_counts = NULL;
    }
}

static int by_value(const void *a, const void *b)
{
    const struct tally *left = a, *right = b;
    return ORDER(left->value, right->value);
}

/* `sorted` holds the values in the range, less its `low`. */
static void narrow(struct range *range, const struct tally *sorted, unsigned precision)
{
    for (; range->rank >= sorted->count; sorted++)
        range->rank -= sorted->count;
    range->low += sorted->value;
    range->spread = dropped_bits(sorted->value, precision);
}

static void start_ranges(struct percentiles *p, const struct tally *sorted, size_t size)
{
    uint64_t total = 0;
    for (size_t i = 0; i < size; i++)
        total += sorted[i].count;
    for (size_t i = 0; i < p->percent_count; i++) {
        struct range *range = &p->ranges[sorted->group * p->percent_count + i];
        range->rank = total * p->percents[i] / 100;
        narrow(range, sorted, p->precision);
    }
}

/* Empties the table into an array, in order of group. ends[group] is where a group's tallies end.
 */
static struct tally *gather(struct percentiles *p, size_t *ends, size_t group_count)
{
    struct tally *tallies = array_new(p->used, sizeof *tallies);
    for (size_t i = 0; i < p->slot_count; i++)
        ends[p->slots[i].group + 1] += p->slots[i].count > 0;
    for (size_t group = 1; group < group_count; group++)
        ends[group] += ends[group - 1];
    for (size_t i = 0; i < p->slot_count; i++)
        if (p->slots[i].count)
            tallies[ends[p->slots[i].group]++] = p->slots[i];
    free(p->slots);
    return tallies;
}

bool percentiles_settle(struct percentiles *p)
{
    bool first = !p->ranges;
    add_small_counts(p);
    size_t range_count = p->group_count * p->percent_count;
    size_t *ends = array_new(range_count + 2, sizeof *ends);
    struct tally *tallies = gather(p, ends, range_count);
    if (first)
        p->ranges = array_new(range_count, sizeof *p->ranges);
    for (size_t group = 0, start = 0; group < range_count; start = ends[group++]) {
        size_t size = ends[group] - start;
        if (!size)
            continue;
        qsort(tallies + start, size, sizeof *tallies, by_value);
        if (first)
            start_ranges(p, tallies + start, size);
        else
            narrow(&p->ranges[group], tallies + start, p->precision);
    }
    free(tallies);
    free(ends);
    start_round(p);

    for (size_t i = 0; i < range_count; i++)
        if (p->ranges[i].spread)
            return false;
    return true;
}

uint64_t percentiles_get(const struct percentiles *p, uint32_t group, size_t which)
{
    return group < p->group_count ? p->ranges[group * p->percent_count + which].low : 0;
}

void percentiles_free(struct percentiles *p)
{
    free(p->slots);
    free(p->groups);
    free(p->ranges);
    free(p);
}
