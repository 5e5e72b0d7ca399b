/* `luge on` and `luge off`, as a list in the pool that every process of the recording follows, also
 * one that is forked or started later. Orders are numbered from 2. */
#ifndef FDR_PROTOCOL_ORDERS_H
#define FDR_PROTOCOL_ORDERS_H

#include "fdr/pool/pool.h"
#include "fdr/protocol/options.h"

/* The number that a process has followed before the first order. */
enum { ORDER_NONE = 1 };

struct order {
    uint32_t number;
    bool on;
    bool is_for_all; /* Otherwise for the globs. */
    option_globs globs;
    uint32_t added_args; /* As in a struct recipes_question. An order has that of earlier ones. */
};

static inline uint32_t orders_last(const struct pool *pool)
{
    return ORDER_NONE + pool->header->orders.last;
}

/* Adds the order to the list, dropping those that it overrides, and tells the processes. With
 * `order` NULL it only has them answer. `reporter` is the image that is to fill in the report.
 * Returns the order's number, or 0 without room. Context: one giver at a time. */
uint32_t orders_give(struct pool *pool, const struct order *order, uint32_t reporter);

/* Calls `follow` for each order after the number `after`, oldest first. False without memory. */
bool orders_for_each(const struct pool *pool, uint32_t after,
                     void (*follow)(void *context, const struct order *order), void *context);

/* Wakes all who wait for orders. */
void orders_ring_bell(struct pool *pool);

#endif
