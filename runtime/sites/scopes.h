/* The names of scopes, each with an id for the life of the process. */
#ifndef RUNTIME_SITES_SCOPES_H
#define RUNTIME_SITES_SCOPES_H

#include "runtime/session/session.h"

/* 0 past the limit. Context: any, while recording; a new name takes the control lock. */
uint32_t scopes_id(const char *name);

/* Context for these: the control lock. */
void scopes_describe(struct session *session);
/* Tells the triggers of every name. */
void scopes_classify(void);

#endif
