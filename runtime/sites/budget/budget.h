/* Holds the slowdown near the budget, by switching off the functions that are called most. Context:
 * the control lock. */
#ifndef RUNTIME_SITES_BUDGET_BUDGET_H
#define RUNTIME_SITES_BUDGET_BUDGET_H

#include "runtime/event/sink.h"

void budget_start(const struct sink *sink, uint64_t budget_ppm);

/* A forked child goes on with its parent's choices. Context: own work. */
void budget_after_fork(void);

/* Returns the nanoseconds until it wants to run again. */
uint64_t budget_review(void);

#endif
