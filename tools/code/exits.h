/* Tells a function's ways out from its other jumps. */
#ifndef TOOLS_CODE_EXITS_H
#define TOOLS_CODE_EXITS_H

#include "tools/code/flow.h"

/* Sets each node's `is_exit`. Returns NULL, or why one of them is in doubt. */
const char *flow_find_exits(struct flow *flow);

/* Whether the stack has just been released, in the straight run of code before this node. */
bool follows_epilogue(const struct flow *flow, uint32_t index);

#endif
