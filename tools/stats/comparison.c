#include "tools/stats/comparison.h"

#include "tools/base/array.h"

#include <math.h>
#include <stdlib.h>

/* A change is real from this many standard errors, if they are well known. */
enum { STANDARD_ERRORS = 3 };

/* Fewer calls than this say little by their number. */
enum { MANY_CALLS = 50 };

/* Calls are stalls, as when a thread loses the CPU, if they are at most one in STALL_RARITY, or at
 * most FEW_STALLS of many, and take STALL_FACTOR times the mean of the rest. */
enum { STALL_RARITY = 100, FEW_STALLS = 2, STALL_FACTOR = 20 };

/* From this many logs on each side, a change in the stalls can be told from chance. */
enum { LOGS_FOR_STALLS = 3 };

static int by_raw_name(const void *a, const void *b, void *functions)
{
    const struct function *all = functions;
    return strcmp(all[*(const uint32_t *)a].raw_name, all[*(const uint32_t *)b].raw_name);
}

/* Addresses change from one build to the next, so a symbol is all that pairs functions. Each gets
 * the number of the first that shares its symbol. */
static uint32_t *pair_functions(struct comparison *comparison)
{
    uint32_t *sorted = numbers_below(comparison->function_count);
    uint32_t *first = numbers_below(comparison->function_count);
    qsort_r(sorted, comparison->function_count, sizeof *sorted, by_raw_name, comparison->functions);
    for (size_t start = 0, end; start < comparison->function_count; start = end) {
        uint32_t lowest = sorted[start];
        for (end = start; end < comparison->function_count &&
                          !by_raw_name(&sorted[start], &sorted[end], comparison->functions);
             end++)
            lowest = sorted[end] < lowest ? sorted[end] : lowest;
        for (size_t i = start; i < end; i++) {
            first[sorted[i]] = lowest;
            struct function *kept = &comparison->functions[lowest];
            const struct function *twin = &comparison->functions[sorted[i]];
            kept->partial |= twin->partial;
            kept->calls_partial |= twin->calls_partial;
            kept->off_share = fmax(kept->off_share, twin->off_share);
        }
    }
    free(sorted);
    return first;
}

/* One side's figures for a function or a stack. */
struct side {
    double calls;    /* In one log. */
    double mean;     /* Of a call's self time, without the stalls. */
    double blocked;  /* That part of the mean. */
    double variance; /* Of that mean: between logs if there are several, else between calls. */
    double stalled;  /* The time of the stalls, in one log. */
    uint32_t logs;
    bool stalls_are_rare;
};

static double variance_of_mean(struct sums sums)
{
    return sums.count > 1 ? fmax(sums.squares - sums.sum * sums.sum / sums.count, 0) /
                                (sums.count - 1) / sums.count
                          : 0;
}

/* Takes the calls from `stall_tier` up for stalls; TIERS for none. */
static struct side side_of(const struct profile *profile, uint32_t number, size_t stall_tier)
{
    struct sums calls = {0}, means = {0};
    double whole = 0;
    for (size_t log = 0; log < profile->log_count; log++) {
        struct sums sums = samples_get(&profile->samples[log], number, stall_tier);
        sums_add(&calls, sums);
        whole += samples_get(&profile->samples[log], number, TIERS).sum;
        if (sums.count > 0)
            sums_add(&means, sums_of(sums.sum / sums.count));
    }
    double all = (double)profile_get(profile, number, CALLS), stalls = all - calls.count;
    if (calls.count == 0)
        return (struct side){.mean = NAN, .stalls_are_rare = all == 0};
    return (struct side){.calls = all / means.count,
                         .mean = calls.sum / calls.count,
                         .blocked = calls.blocked / calls.count,
                         .variance = variance_of_mean(means.count > 1 ? means : calls),
                         .stalled = stalls > 0 ? (whole - calls.sum) / means.count : 0,
                         .logs = (uint32_t)means.count,
                         .stalls_are_rare =
                             stalls <= fmax(all / STALL_RARITY, all / means.count >= MANY_CALLS
                                                                    ? FEW_STALLS * means.count
                                                                    : 0)};
}

struct vote {
    double ratio, weight;
};

static int by_ratio(const void *left, const void *right)
{
    return ORDER(((const struct vote *)left)->ratio, ((const struct vote *)right)->ratio);
}

/* The median ratio of the functions' calls. Frequent ones count for more, but by the logarithm, so
 * that one function which is now called far more often does not pass for a longer run. */
static double find_length_ratio(const struct comparison *comparison)
{
    struct vote *votes = NULL;
    size_t count = 0;
    double half = 0, ratio = 1;
    for (uint32_t i = 0; i < comparison->count; i++) {
        double ours = side_of(&comparison->ours, i, TIERS).calls,
               other = side_of(&comparison->other, i, TIERS).calls;
        if (ours == 0 || other == 0)
            continue;
        ARRAY_ADD(votes, count) = (struct vote){ours / other, log2(fmin(ours, other))};
        half += votes[count - 1].weight / 2;
    }
    if (count)
        qsort(votes, count, sizeof *votes, by_ratio);
    for (size_t i = 0; i < count && half > 0; half -= votes[i++].weight)
        ratio = votes[i].ratio;
    free(votes);
    return ratio;
}

/* How long a thread waits for a CPU depends on the machine's load, and not on the code. */
static enum time_kind compared_time(const struct comparison *comparison)
{
    bool has_waits = comparison->other_trace && comparison->trace->has_waits &&
                     comparison->other_trace->has_waits;
    return comparison->time_kind == TIME_WALL && has_waits ? TIME_UNPREEMPTED
                                                           : comparison->time_kind;
}

void comparison_measure(struct comparison *comparison)
{
    const struct trace *trace = comparison->trace, *other = comparison->other_trace;
    comparison->function_count = trace->function_count + (other ? other->function_count : 0);
    comparison->functions = array_new(comparison->function_count, sizeof *comparison->functions);
    for (size_t i = 0; i < comparison->function_count; i++)
        comparison->functions[i] = other && i >= trace->function_count
                                       ? other->functions[i - trace->function_count]
                                       : trace->functions[i];

    uint32_t *pairs = other ? pair_functions(comparison) : NULL;
    comparison->ours =
        (struct profile){.stacks = comparison->by_stack ? &comparison->stacks : NULL,
                         .groups = comparison->groups.name ? &comparison->groups : NULL,
                         .sampled_time = compared_time(comparison),
                         .renumbered = pairs,
                         .wants_percentiles = comparison->wants_percentiles,
                         .wants_samples = other};
    comparison->other = comparison->ours;
    profile_measure(&comparison->ours, trace);
    if (other) {
        comparison->other.renumbered = pairs + trace->function_count;
        profile_measure(&comparison->other, other);
    }
    free(pairs);
    stacks_close(&comparison->stacks);
    comparison->count = comparison->by_stack      ? comparison->stacks.count
                        : comparison->groups.name ? comparison->groups.count
                                                  : comparison->function_count;
    if (other)
        comparison->length_ratio = find_length_ratio(comparison);
}

static double noise_of(struct side ours, struct side other)
{
    /* Few logs tell their own spread poorly. The factor is close to Student's t for 99%. */
    uint32_t freedom = ours.logs + other.logs - 2;
    double factor = STANDARD_ERRORS * (freedom ? 1 + 2.0 / freedom : 1);
    return factor * sqrt(ours.variance + other.variance);
}

/* Calls that are no more in a longer run, such as a main loop's, may grow with the run. Returns how
 * much of the difference that explains, with a margin of a half. */
static double growth_with_run(struct side ours, struct side other, double length_ratio)
{
    double growth = 1.5 * other.mean * (length_ratio - 1);
    return ours.calls == other.calls && growth * (ours.mean - other.mean) > 0 ? fabs(growth) : 0;
}

static struct change change_between(struct side ours, struct side other, double length_ratio)
{
    struct change change = {.ours = ours.mean,
                            .other = other.mean,
                            .blocked = ours.blocked,
                            .other_blocked = other.blocked,
                            .calls_factor = 1,
                            .stalled = ours.stalled,
                            .other_stalled = other.stalled};
    if (!ours.logs || !other.logs) {
        change.effect = ours.logs    ? ours.mean * ours.calls
                        : other.logs ? -other.mean * other.calls
                                     : 0;
        change.is_real = ours.logs || other.logs;
        change.is_by_waiting = ours.blocked > ours.mean / 2 || other.blocked > other.mean / 2;
        return change;
    }
    double difference = ours.mean - other.mean, growth = growth_with_run(ours, other, length_ratio);
    /* By the fewer calls, so that the effect is never more than the time that a side took. */
    change.effect =
        copysign(fmax(fabs(difference) - growth, 0), difference) * fmin(ours.calls, other.calls);
    change.noise = noise_of(ours, other) + growth;
    if (ours.calls != other.calls && fmax(ours.calls, other.calls) >= MANY_CALLS)
        change.calls_factor = ours.calls / other.calls / length_ratio;
    change.is_real = fabs(difference) > change.noise;
    change.is_by_waiting = difference != 0 && (ours.blocked - other.blocked) / difference > 0.5;
    return change;
}

struct change comparison_change(const struct comparison *comparison, uint32_t number)
{
    struct side ours = side_of(&comparison->ours, number, TIERS),
                other = side_of(&comparison->other, number, TIERS);
    struct change whole = change_between(ours, other, comparison->length_ratio);
    bool knows_stalls = ours.logs >= LOGS_FOR_STALLS && other.logs >= LOGS_FOR_STALLS;
    if (!ours.logs || !other.logs)
        return whole;
    /* Both sides draw the line at the same time, or else it would make a change of its own. */
    for (size_t tier = 1; tier < TIERS; tier++) {
        ours = side_of(&comparison->ours, number, tier);
        other = side_of(&comparison->other, number, tier);
        if (!ours.stalls_are_rare || !other.stalls_are_rare ||
            (double)tier_start(tier) < STALL_FACTOR * fmax(ours.mean, other.mean))
            continue;
        struct change usual = change_between(ours, other, comparison->length_ratio);
        return knows_stalls && whole.is_real && fabs(whole.effect) > 2 * fabs(usual.effect) ? whole
                                                                                            : usual;
    }
    return whole;
}

double change_percent(struct change change)
{
    return change.other > 0 ? 100 * (change.ours - change.other) / change.other : NAN;
}

void comparison_free(struct comparison *comparison)
{
    profile_free(&comparison->ours);
    profile_free(&comparison->other);
    stacks_free(&comparison->stacks);
    groups_free(&comparison->groups);
    free(comparison->functions);
}
