#include "fdr/protocol/orders.h"

#include "fdr/base/futex.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { COPY_TRIES = 100, LEAST_ROOM = 1024 };

/* In the list, `size` bytes of zero-terminated globs follow each. */
struct FDR_PACKED order_head {
    uint32_t number, size;
    uint8_t on, is_for_all;
    uint32_t added_args;
};

struct list {
    char *bytes;
    size_t size;
};

/* The giver writes the list that is not current, so a kill leaves the current one whole. */
static bool copy_list(const struct pool *pool, struct list *copy)
{
    struct orders_section *orders = &pool->header->orders;
    for (int tries = 0; tries < COPY_TRIES; tries++) {
        uint32_t version = orders->version;
        uint64_t size = orders->lists[version % 2].size;
        const void *shared = pool_at(pool, orders->lists[version % 2].offset, size);
        *copy = (struct list){calloc((shared ? size : 0) + 1, 1), shared ? size : 0};
        if (!copy->bytes)
            return false;
        if (shared)
            memcpy(copy->bytes, shared, size);
        atomic_thread_fence(memory_order_acquire);
        if (orders->version == version)
            return true;
        free(copy->bytes);
    }
    return false;
}

/* NULL at the end. Moves `*at` past the order. */
static const struct order_head *next_order(struct list list, size_t *at)
{
    const struct order_head *head = (const void *)(list.bytes + *at);
    if (list.size - *at < sizeof *head || head->size > list.size - *at - sizeof *head)
        return NULL;
    *at += sizeof *head + head->size;
    return head;
}

bool orders_for_each(const struct pool *pool, uint32_t after,
                     void (*follow)(void *context, const struct order *order), void *context)
{
    struct list list;
    if (!copy_list(pool, &list))
        return false;
    const struct order_head *head;
    for (size_t at = 0; (head = next_order(list, &at));) {
        if (head->number <= after)
            continue;
        char *start = (char *)(head + 1), *end = start + head->size;
        struct order order = {head->number, head->on, head->is_for_all, {0}, head->added_args};
        for (char *glob = start; glob < end; glob += strlen(glob) + 1)
            order.globs.count++;
        if (!(order.globs.items = calloc(order.globs.count + 1, sizeof(char *))))
            break;
        for (size_t i = 0; i < order.globs.count; start += strlen(start) + 1)
            order.globs.items[i++] = start;
        follow(context, &order);
        free(order.globs.items);
    }
    free(list.bytes);
    return !head;
}

/* "All on" leaves what `only` and `skip` exclude as it is, so earlier globs still count. */
static bool overrides(const struct order_head *later, const struct order_head *earlier)
{
    if (later->is_for_all)
        return !later->on || (earlier->is_for_all && earlier->on);
    return !earlier->is_for_all && later->size == earlier->size &&
           !memcmp(later + 1, earlier + 1, later->size);
}

static bool add_to_list(struct pool *pool, const struct order_head *head, struct list old)
{
    struct orders_section *orders = &pool->header->orders;
    struct order_list *next = &orders->lists[(orders->version + 1) % 2];
    size_t size = sizeof *head + head->size, most = old.size + size;
    if (next->room < most) {
        next->room = 0;
        if (!(next->offset = pool_allocate(pool, 2 * most + LEAST_ROOM)))
            return false;
        next->room = 2 * most + LEAST_ROOM;
    }
    char *start = pool_at(pool, next->offset, most), *end = start;
    if (!start)
        return false;
    const struct order_head *earlier;
    for (size_t at = 0; (earlier = next_order(old, &at));)
        if (!overrides(head, earlier))
            end = mempcpy(end, earlier, sizeof *earlier + earlier->size);
    next->size = (uint64_t)((char *)mempcpy(end, head, size) - start);
    orders->version++;
    return true;
}

static bool add_order(struct pool *pool, const struct order *order, uint32_t number)
{
    size_t size = 0;
    for (size_t i = 0; i < order->globs.count; i++)
        size += strlen(order->globs.items[i]) + 1;
    struct order_head *head = size <= UINT32_MAX ? malloc(sizeof *head + size) : NULL;
    struct list old;
    bool added = head && copy_list(pool, &old);
    if (added) {
        *head = (struct order_head){number, (uint32_t)size, order->on, order->is_for_all,
                                    order->added_args};
        const struct order_head *earlier;
        for (size_t at = 0; (earlier = next_order(old, &at));)
            head->added_args = MAX(head->added_args, earlier->added_args);
        char *at = (char *)(head + 1);
        for (size_t i = 0; i < order->globs.count; i++)
            at = stpcpy(at, order->globs.items[i]) + 1;
        added = add_to_list(pool, head, old);
        free(old.bytes);
    }
    free(head);
    return added;
}

uint32_t orders_give(struct pool *pool, const struct order *order, uint32_t reporter)
{
    struct orders_section *orders = &pool->header->orders;
    uint32_t number = orders_last(pool) + 1;
    for (size_t i = 0; i < POOL_GLOB_WORDS; i++)
        orders->matched[i] = 0;
    orders->reporter = reporter;
    if (order && !add_order(pool, order, number))
        return 0;
    orders->last++;
    orders_ring_bell(pool);
    return number;
}

void orders_ring_bell(struct pool *pool)
{
    pool->header->orders.bell++;
    futex_wake_all(&pool->header->orders.bell);
}
