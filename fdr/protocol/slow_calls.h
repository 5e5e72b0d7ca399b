/* The slowest calls that have fired a trigger. Threads put them in the pool, and the recorder saves
 * them. Async-signal-safe. */
#ifndef FDR_PROTOCOL_SLOW_CALLS_H
#define FDR_PROTOCOL_SLOW_CALLS_H

#include "fdr/pool/log/save.h"

/* Makes room for the `kept` slowest. Without that, slow calls are only counted. */
bool slow_calls_prepare(struct pool *pool, uint32_t kept);

/* Counts the call, and queues it if it is among the `kept` slowest. Returns whether it is. */
bool slow_call_add(struct pool *pool, uint32_t kept, const struct slow_call *slow);

/* Whether the recorder has yet to save some. */
static inline bool slow_calls_are_waiting(const struct pool *pool)
{
    return pool->header->slow_calls.queued != pool->header->slow_calls.handled;
}

/* Reads the call in one of the `kept` places. False if there is none, or it is being written. */
bool slow_call_at(const struct pool *pool, uint32_t place, struct slow_call *slow);

/* Tells that all up to this value of `queued` have been dealt with. */
void slow_calls_handled(struct pool *pool, uint32_t queued);

#endif
