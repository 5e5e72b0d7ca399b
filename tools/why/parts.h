/* Where the time of one call, or of one stretch of a thread, went. */
#ifndef TOOLS_WHY_PARTS_H
#define TOOLS_WHY_PARTS_H

#include "tools/stats/call_tree.h"
#include "tools/why/values.h"

/* The longest of a part's calls. */
struct longest {
    uint64_t start, end;
    struct kept_values values;
    uint16_t flags;
};

/* The calls of one function by one path. All but `self` include what they call. */
struct part {
    uint32_t function, parent, depth;
    uint64_t calls, time, self;
    uint64_t outlined, self_outlined; /* Time of which the ring had lost the records. */
    struct waits waits;
    /* As much of the running and of the blocked time as page faults can account for. */
    uint64_t faulting, reading_pages;
    struct longest longest;
    bool was_open; /* One of them had begun by the builder's `from`, if it keeps that stack. */

    /* verdict.c fills in the rest. */
    struct {
        double calls, time, self, blocked; /* For each usual call of the root. */
    } usual;
    double excess; /* The time beyond the usual. */
    double unseen; /* The outlined time of its callers that it is likely to have had. */
};

/* The parts that take a hundredth of the time or more. The root is first, and a parent comes before
 * its children. */
struct parts {
    struct part *items;
    size_t count;
    /* The root's values, or else the first that the program's own functions have. They are likely
     * to say which request it was. */
    struct kept_values request;
    uint32_t request_function;
};

struct parts_builder {
    /* Set by the caller. Calls count for their time between `from` and `to`. */
    uint64_t from, to;
    uint64_t outline_end;
    bool keeps_first_stack;           /* However short its calls are. */
    const struct function *functions; /* NULL if the request is not wanted. */

    struct parts parts;
    struct call_tree tree;
    struct node_facts *facts;
    size_t fact_count;
};

/* In order of start, with the root at depth 0. Without a batch the call has no waits or values. */
void parts_add(struct parts_builder *builder, const struct batch *batch, const struct call *call,
               uint32_t depth);

/* Frees the builder's memory. */
struct parts parts_finish(struct parts_builder *builder);

void parts_free(struct parts *parts);

/* Whether the usual calls have its parent, and not it. */
static inline bool is_new(const struct parts *parts, const struct part *part)
{
    return !part->usual.calls && parts->items[part->parent].usual.calls;
}

/* Whether the ring may have lost some of its calls. One that began earlier stands alone. */
static inline bool lacks_calls(const struct part *part)
{
    return part->unseen &&
           (part->calls > 1 || !(part->outlined || part->longest.flags & CALL_CLIPPED_START));
}

/* Of its time that is not outlined. */
static inline uint64_t time_running(uint64_t time, uint64_t outlined, const struct waits *waits)
{
    uint64_t other = outlined + waits_time(waits);
    return time > other ? time - other : 0;
}

#endif
