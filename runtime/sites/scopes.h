/* The names of scopes, each with an id for the life of the process. */
#ifndef RUNTIME_SITES_SCOPES_H
#define RUNTIME_SITES_SCOPES_H

#include "runtime/event/sink.h"

/* 0 past the limit. Context: any, while recording; async-signal-safe. */
uint32_t scopes_id(const char *name);

/* Context for these: own work. */

/* Adds the names that the sink's pool lacks. */
void scopes_describe(struct sink *sink);
/* Tells the triggers of every name. */
void scopes_classify(void);
void scopes_after_fork(void);

#endif
