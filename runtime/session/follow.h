/* Follows the orders of `luge on` and `luge off`, and answers them. */
#ifndef RUNTIME_SESSION_FOLLOW_H
#define RUNTIME_SESSION_FOLLOW_H

#include "runtime/session/session.h"

/* Context: the control lock. */
void follow_orders(struct session *session);

/* Context: the service thread. */
bool follow_has_work(const struct session *session);

#endif
