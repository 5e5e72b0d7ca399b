/* Chooses and orders the rows of a summary. */
#include "tools/base/array.h"
#include "tools/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Without another trace, a figure's change is the figure itself. */
static uint64_t weight(const struct summary *summary, uint32_t number)
{
    if (summary->order == ORDER_BY_NAME)
        return 0;
    if (summary->order == ORDER_BY_EFFECT) {
        /* Real changes in running come first, then those in waiting, then the noise. */
        const uint64_t rank = 1ULL << 62;
        struct change change = comparison_change(summary->comparison, number);
        return (uint64_t)fmin(fabs(change.effect), (double)rank / 2) + (!change.is_real ? 0
                                                                        : change.is_by_waiting
                                                                            ? rank
                                                                            : 2 * rank);
    }
    uint64_t ours = profile_get(&summary->comparison->ours, number, summary->order);
    uint64_t other = profile_get(&summary->comparison->other, number, summary->order);
    return ours > other ? ours - other : other - ours;
}

/* Whole numbers that are not negative come out in their own order. */
static int by_value(const struct groups *groups, uint32_t left, uint32_t right)
{
    struct bytes a = group_value(groups, left), b = group_value(groups, right);
    if (groups->items[left].is_number && groups->items[right].is_number && a.size != b.size)
        return ORDER(a.size, b.size);
    int order = ORDER(groups->items[right].is_number, groups->items[left].is_number);
    order = order ? order : memcmp(a.start, b.start, MIN(a.size, b.size));
    return order ? order : ORDER(a.size, b.size);
}

struct ranking {
    const struct comparison *comparison;
    uint64_t *weights;
};

static int by_weight(const void *a, const void *b, void *context)
{
    const struct ranking *ranking = context;
    const struct comparison *comparison = ranking->comparison;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    uint64_t left_weight = ranking->weights[left], right_weight = ranking->weights[right];
    if (left_weight != right_weight)
        return left_weight < right_weight ? 1 : -1;
    int order = strcmp(comparison->functions[comparison_function(comparison, left)].name,
                       comparison->functions[comparison_function(comparison, right)].name);
    if (!order && comparison->groups.name)
        order = by_value(&comparison->groups, left, right);
    return order ? order : ORDER(left, right);
}

static bool is_hidden_noise(const struct summary *summary, uint32_t number)
{
    return summary->order == ORDER_BY_EFFECT && !summary->keeps_noise &&
           !comparison_change(summary->comparison, number).is_real;
}

/* The heaviest rows, and in a tree their ancestors. */
static bool *mark_chosen(const struct summary *summary, const uint32_t *sorted)
{
    const struct comparison *comparison = summary->comparison;
    bool *chosen = array_new(comparison->count, sizeof *chosen);
    uint64_t left = summary->top ? summary->top : comparison->count;
    for (size_t i = 0; i < comparison->count && left; i++) {
        if (!comparison_has_calls(comparison, sorted[i]) || is_hidden_noise(summary, sorted[i]))
            continue;
        left--;
        for (uint32_t number = sorted[i]; number != NO_STACK && !chosen[number];
             number = comparison->by_stack ? comparison->stacks.items[number].parent : NO_STACK)
            chosen[number] = true;
    }
    return chosen;
}

uint32_t *choose_rows(const struct summary *summary, size_t *count, size_t *noisy)
{
    const struct comparison *comparison = summary->comparison;
    uint32_t *numbers = numbers_below(comparison->count);
    struct ranking ranking = {comparison, array_new(comparison->count, sizeof *ranking.weights)};
    for (uint32_t i = 0; i < comparison->count; i++)
        ranking.weights[i] = weight(summary, i);
    qsort_r(numbers, comparison->count, sizeof *numbers, by_weight, &ranking);
    free(ranking.weights);
    bool *chosen = mark_chosen(summary, numbers);
    if (comparison->by_stack)
        stacks_nest(&comparison->stacks, numbers);
    *count = *noisy = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        if (chosen[numbers[i]])
            numbers[(*count)++] = numbers[i];
        else
            *noisy += is_hidden_noise(summary, numbers[i]) &&
                      comparison_has_calls(comparison, numbers[i]);
    }
    free(chosen);
    return numbers;
}
