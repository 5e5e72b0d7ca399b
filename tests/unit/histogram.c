#include "tools/top/histogram.h"
#include "tests/unit/suite.h"
#include "tools/base/array.h"

#include <stdlib.h>

enum { ROUNDS = 64, VALUES_MAX = 1000, PARTS = 3 };

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Values of up to _i + 1 bits, which are added to several histograms that are then merged. */
START_TEST(agrees_with_sorting)
{
    struct histogram parts[PARTS] = {0}, whole = {0};
    uint64_t seed = (uint64_t)_i, values[VALUES_MAX], count = 1 + next_random(&seed) % VALUES_MAX;
    for (size_t i = 0; i < count; i++) {
        values[i] = next_random(&seed) >> (63 - _i);
        values[i] >>= next_random(&seed) % 8;
        histogram_add(&parts[next_random(&seed) % PARTS], values[i]);
    }
    for (size_t i = 0; i < PARTS; i++) {
        histogram_merge(&whole, &parts[i]);
        histogram_free(&parts[i]);
    }
    qsort(values, count, sizeof *values, ascending);
    ck_assert(whole.count == count && whole.min == *values && whole.max == values[count - 1]);
    for (unsigned percent = 0; percent < 100; percent++) {
        size_t index = count * percent / 100;
        uint64_t exact = values[index], found = histogram_percentile(&whole, percent);
        ck_assert_uint_le(found > exact ? found - exact : exact - found, exact / 64);
        while (index && values[index - 1] >= histogram_floor(exact))
            index--;
        ck_assert_uint_eq(histogram_count_below(&whole, exact), index);
    }
    histogram_free(&whole);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_sorting, 0, ROUNDS);
}
