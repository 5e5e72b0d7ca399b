/* A binary search that also finds the place of what is missing, as bsearch() does not. */
#ifndef FDR_BASE_SEARCH_H
#define FDR_BASE_SEARCH_H

#include <stddef.h>

/* How many of `count` items come before a place. `is_before` is an expression of the index `i`,
 * true for some first items and false for the rest. */
#define COUNT_BEFORE(i, count, is_before)             \
    __extension__({                                   \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t(i) = low_ + (high_ - low_) / 2;    \
            if (is_before)                            \
                low_ = (i) + 1;                       \
            else                                      \
                high_ = (i);                          \
        }                                             \
        low_;                                         \
    })

#endif
