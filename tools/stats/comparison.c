#include "tools/stats/comparison.h"

#include "tools/base/array.h"

#include <math.h>
#include <stdlib.h>

/* A change is real from this many standard errors, if they are well known. */
enum { STANDARD_ERRORS = 3 };

/* Among this many calls, the slowest few are taken for stalls, as when a thread loses the CPU. */
enum { MANY_CALLS = 50 };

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
            comparison->functions[lowest].partial |= comparison->functions[sorted[i]].partial;
        }
    }
    free(sorted);
    return first;
}

/* One side's figures for a function or a stack. */
struct side {
    double calls;    /* In one log. */
    double mean;     /* Of a call's self time. */
    double variance; /* Of that mean: between logs if there are several, else between calls. */
    double stalls;   /* The part of the mean that a few slow calls may have added by chance. */
    uint32_t logs;
};

static double variance_of_mean(double count, double sum, double squares)
{
    return count > 1 ? fmax(squares - sum * sum / count, 0) / (count - 1) / count : 0;
}

static struct side side_of(const struct profile *profile, uint32_t number)
{
    double calls = (double)profile_get(profile, number, CALLS),
           self = (double)profile_get(profile, number, SELF);
    if (calls == 0)
        return (struct side){.mean = NAN};
    const struct variation *variation = &profile->variations[number];
    struct side side = {
        .calls = calls / variation->logs, .mean = self / calls, .logs = variation->logs};
    if (side.logs > 1) {
        side.variance = variance_of_mean(side.logs, variation->means, variation->mean_squares);
        return side;
    }
    double slow_sum = 0, slow_squares = 0;
    for (size_t i = 0; i < SLOWEST_KEPT; i++) {
        slow_sum += (double)variation->slowest[i];
        slow_squares += (double)variation->slowest[i] * (double)variation->slowest[i];
    }
    if (calls < MANY_CALLS) {
        side.variance = variance_of_mean(calls, self, variation->squares + slow_squares);
        return side;
    }
    side.variance = variance_of_mean(calls - SLOWEST_KEPT, self - slow_sum, variation->squares);
    side.stalls = side.mean - (self - slow_sum) / (calls - SLOWEST_KEPT);
    return side;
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
        double ours = side_of(&comparison->ours, i).calls,
               other = side_of(&comparison->other, i).calls;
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
    comparison->ours = (struct profile){.stacks = comparison->by_stack ? &comparison->stacks : NULL,
                                        .renumbered = pairs,
                                        .wants_percentiles = comparison->wants_percentiles,
                                        .wants_variation = other};
    comparison->other = comparison->ours;
    profile_measure(&comparison->ours, trace);
    if (other) {
        comparison->other.renumbered = pairs + trace->function_count;
        profile_measure(&comparison->other, other);
    }
    free(pairs);
    stacks_close(&comparison->stacks);
    comparison->count =
        comparison->by_stack ? comparison->stacks.count : comparison->function_count;
    if (other)
        comparison->length_ratio = find_length_ratio(comparison);
}

static double noise_of(struct side ours, struct side other)
{
    /* Few logs tell their own spread poorly. The factor is close to Student's t for 99%. */
    uint32_t freedom = ours.logs + other.logs - 2;
    double factor = STANDARD_ERRORS * (freedom ? 1 + 2.0 / freedom : 1);
    /* A stall only adds time, so only those of the slower side can feign a change. */
    return factor * sqrt(ours.variance + other.variance) +
           (ours.mean > other.mean ? ours.stalls : other.stalls);
}

/* Calls that are no more in a longer run, such as a main loop's, may grow with the run. Returns how
 * much of the difference that explains, with a margin of a half. */
static double growth_with_run(struct side ours, struct side other, double length_ratio)
{
    double growth = 1.5 * other.mean * (length_ratio - 1);
    return ours.calls == other.calls && growth * (ours.mean - other.mean) > 0 ? fabs(growth) : 0;
}

struct change comparison_change(const struct comparison *comparison, uint32_t number)
{
    struct side ours = side_of(&comparison->ours, number),
                other = side_of(&comparison->other, number);
    struct change change = {.ours = ours.mean, .other = other.mean, .calls_factor = 1};
    if (!ours.logs || !other.logs) {
        change.effect = ours.logs    ? ours.mean * ours.calls
                        : other.logs ? -other.mean * other.calls
                                     : 0;
        change.is_real = ours.logs || other.logs;
        return change;
    }
    double difference = ours.mean - other.mean,
           growth = growth_with_run(ours, other, comparison->length_ratio);
    /* By the fewer calls, so that the effect is never more than the time that a side took. */
    change.effect =
        copysign(fmax(fabs(difference) - growth, 0), difference) * fmin(ours.calls, other.calls);
    change.noise = noise_of(ours, other) + growth;
    if (ours.calls != other.calls && fmax(ours.calls, other.calls) >= MANY_CALLS)
        change.calls_factor = ours.calls / other.calls / comparison->length_ratio;
    change.is_real = fabs(difference) > change.noise;
    return change;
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
    free(comparison->functions);
}
