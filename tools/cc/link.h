/* What `luge cc` adds to a link. */
#ifndef TOOLS_CC_LINK_H
#define TOOLS_CC_LINK_H

#include "tools/cc/request.h"

/* Leaves the runtime out, with a message, if ours is for another CPU than `compiler` builds for. */
void link_fit_to_target(struct request *request, const char *compiler);

/* Append what goes before the user's arguments, and what goes after them. */
void link_add_first(const struct request *request, struct argv *command);
void link_add_last(const struct request *request, const struct argv *compiler,
                   struct argv *command);

#endif
