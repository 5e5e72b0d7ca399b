/* The functions that the budget has switched off. They are tried again, ever more rarely, because
 * the program may have moved on. Times are nanoseconds. Context: the control lock. */
#ifndef RUNTIME_SITES_BUDGET_THROTTLED_H
#define RUNTIME_SITES_BUDGET_THROTTLED_H

#include <stdbool.h>
#include <stdint.h>

enum { CALLERS_LOGGED = 4 };

enum retry_kind {
    RETRY_IN_DEBT,     /* Those that have waited long, or have failed only a few times. */
    RETRY_WITH_CREDIT, /* Those whose time has come. */
    RETRY_ALL,
};

void throttled_forget(void);
bool throttled_exist(void);
bool throttled_are_due(enum retry_kind kind, int64_t now);

/* Context for these: the `choose` of modules_update(). */

/* Switches it off, and logs that with some of its callers, up to a 0. False if it cannot. */
bool throttled_add(uint32_t id, const uint32_t callers[CALLERS_LOGGED], int64_t now);

/* Returns how many it switched on. */
int throttled_retry(enum retry_kind kind, int64_t now);

#endif
