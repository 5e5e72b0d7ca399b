#include "runtime/session/follow.h"

#include "fdr/pool/members.h"
#include "fdr/protocol/orders.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/modules.h"
#include "runtime/sites/toggles.h"
#include "runtime/sites/values/recipes.h"

#include <errno.h>
#include <stdio.h>

enum { NAMES_LISTED = 20, TIDYINGS = 20 };

/* Exits stay on for calls that are open at `luge off`, and are tried again this many times. Some
 * calls, such as main(), never end. */
static _Atomic int tidyings_left;

struct following {
    struct pool *pool;
    uint32_t last;
    int result; /* Of the last order. */
};

static void follow_one(void *context, const struct order *order)
{
    struct following *following = context;
    if (order->number > following->last)
        return;
    bool is_last = order->number == following->last;
    struct switch_request request = {order->is_for_all ? NULL : &order->globs, order->on, NULL,
                                     is_last ? following->pool->header->orders.matched : NULL};
    int result = choices_switch(&request);
    recipes_note_added(order->added_args);
    following->result = is_last ? result : 0;
    tidyings_left = TIDYINGS;
}

static int follow_all(void *pointer)
{
    struct following *following = pointer;
    return orders_for_each(following->pool, session_running()->followed_order, follow_one,
                           following)
               ? following->result
               : -ENOMEM;
}

/* A short list only: a long one says less than its count. */
static void list_names(char *names, size_t room)
{
    size_t used = 0;
    FOR_EACH_MODULE(module)
        for (uint32_t i = 0; i < module->map.function_count && used < room; i++)
            if (live_groups(&module->code, i) & LIVE_ENTRIES)
                used += 1 + (size_t)snprintf(names + used, room - used, "%s",
                                             sled_map_name(&module->map, i));
    if (used >= room)
        *names = '\0';
}

static void fill_in(struct function_report *shared)
{
    struct choice_counts counts = choices_count();
    struct function_report report = {modules_function_count(), counts.on, counts.throttled, ""};
    if (counts.on <= NAMES_LISTED)
        list_names(report.names, sizeof report.names);
    *shared = report;
}

void follow_orders(struct session *session)
{
    struct pool *pool = &session->sink.pool;
    struct pool_member *member = members_place(pool, pool->image);
    struct following following = {pool, orders_last(pool), 0};
    if (following.last != session->followed_order) {
        member->result = modules_update(follow_all, &following);
        if (pool->header->orders.reporter == pool->image)
            fill_in(&pool->header->orders.report);
        session->followed_order = following.last;
    } else if (tidyings_left) {
        tidyings_left = toggles_left_exits_on() ? tidyings_left - 1 : 0;
        modules_update(tidyings_left ? choices_repeat : NULL, NULL);
    }
    /* Publishes the result and the report. */
    member->order = session->followed_order;
}

bool follow_has_work(const struct session *session)
{
    return session_options.control &&
           (tidyings_left || orders_last(&session->sink.pool) != session->followed_order);
}
