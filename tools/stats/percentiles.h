/* Exact percentiles of any number of groups of values, in memory that does not follow the number of
 * values. The caller adds them all, and again for as long as it is asked to:
 *
 *     do
 *         for each value: percentiles_add(percentiles, group, value);
 *     while (!percentiles_settle(percentiles));
 *
 * One round does unless about half a million values differ. */
#ifndef TOOLS_STATS_PERCENTILES_H
#define TOOLS_STATS_PERCENTILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct percentiles;

/* `percents`, each below 100, must outlive the result. Percentile P of N sorted values is the one
 * at index floor(N * P / 100), as in llvm-xray. */
struct percentiles *percentiles_new(const unsigned *percents, size_t count);

/* Groups are numbered from 0. */
void percentiles_add(struct percentiles *percentiles, uint32_t group, uint64_t value);

/* Ends a round. True if no other is needed. */
bool percentiles_settle(struct percentiles *percentiles);

/* The value for percents[which]; 0 for a group without values. */
uint64_t percentiles_get(const struct percentiles *percentiles, uint32_t group, size_t which);

void percentiles_free(struct percentiles *percentiles);

#endif
