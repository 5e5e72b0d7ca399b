/* Memory for the tools. Running out of it ends the process. */
#ifndef TOOLS_BASE_ARRAY_H
#define TOOLS_BASE_ARRAY_H

#include <stddef.h>
#include <stdint.h>

/* Zeroed. */
__attribute__((returns_nonnull)) void *array_new(size_t count, size_t item_size);

/* New items are not zeroed. */
__attribute__((returns_nonnull)) void *array_resize(void *items, size_t count, size_t item_size);

/* Makes room for one more item, in an array that started as NULL and grew only this way. */
static inline void *array_grow(void *items, size_t count, size_t item_size)
{
    return !items || !(count & (count - 1)) ? array_resize(items, count ? 2 * count : 1, item_size)
                                            : items;
}

/* The new last item, to be assigned to: ARRAY_ADD(rows, row_count) = row. */
#define ARRAY_ADD(items, count) \
    (*((items) = array_grow(items, count, sizeof(__typeof__(*(items)))), &(items)[(count)++]))

/* 0, 1, 2 and so on, to be sorted in the place of what they number. */
__attribute__((returns_nonnull)) uint32_t *numbers_below(size_t count);

/* For qsort(): -1, 0 or 1. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
