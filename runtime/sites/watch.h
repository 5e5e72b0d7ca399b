/* Which functions and scopes the triggers watch. Context: own work. It waits only for a spin lock,
 * so a scope's first event may call it. */
#ifndef RUNTIME_SITES_WATCH_H
#define RUNTIME_SITES_WATCH_H

#include "fdr/pool/pool.h"
#include "fdr/protocol/options.h"

/* `triggers` must last until the next call. False without memory. Context: the control lock. */
bool watch_configure(const option_triggers *triggers);

/* Sets an id's flags for the triggers. Returns whether one watches it. */
bool watch_classify(uint32_t id, const char *name);

/* Notes which triggers have matched a name so far. */
void watch_tell_pool(struct pool *pool);

void watch_after_fork(void);

#endif
