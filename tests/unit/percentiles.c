#include "tools/stats/percentiles.h"
#include "tests/unit/suite.h"
#include "tools/base/array.h"

#include <stdlib.h>

static const unsigned percents[] = {0, 50, 90, 99};
enum { PERCENT_COUNT = sizeof percents / sizeof *percents };

/* Few values; many that repeat; too many for one round; and too many groups for the table. */
static const struct shape {
    size_t groups, values_each;
    unsigned bits;
    bool one_round;
} shapes[] = {
    {1, 1, 64, true},     {7, 2, 1, true},        {50, 101, 64, true},    {3, 300000, 11, true},
    {600, 4500, 3, true}, {1, 700000, 64, false}, {9, 100000, 24, false}, {100000, 9, 40, false},
};

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

START_TEST(agree_with_sorting)
{
    const struct shape *shape = &shapes[_i];
    size_t count = shape->groups * shape->values_each, rounds = 0;
    uint64_t seed = (uint64_t)_i, *values = array_new(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = next_random(&seed) >> (64 - shape->bits);

    /* Odd groups stay empty. */
    struct percentiles *percentiles = percentiles_new(percents, PERCENT_COUNT);
    do {
        rounds++;
        for (size_t i = 0; i < count; i++)
            percentiles_add(percentiles, (uint32_t)(i / shape->values_each * 2), values[i]);
    } while (!percentiles_settle(percentiles));
    ck_assert(!shape->one_round || rounds == 1);

    size_t wrong = 0;
    for (uint32_t group = 0; group < shape->groups; group++) {
        uint64_t *own = values + group * shape->values_each;
        qsort(own, shape->values_each, sizeof *own, ascending);
        for (size_t i = 0; i < PERCENT_COUNT; i++)
            wrong += percentiles_get(percentiles, 2 * group, i) !=
                         own[shape->values_each * percents[i] / 100] ||
                     percentiles_get(percentiles, 2 * group + 1, i);
    }
    ck_assert_uint_eq(wrong, 0);
    percentiles_free(percentiles);
    free(values);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agree_with_sorting, 0, sizeof shapes / sizeof *shapes);
}
