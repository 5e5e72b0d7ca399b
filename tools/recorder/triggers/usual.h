/* A trigger's file holds only the time of its slow call. This sums up the calls of that function
 * which came before, for `luge why` to compare with. */
#ifndef TOOLS_RECORDER_TRIGGERS_USUAL_H
#define TOOLS_RECORDER_TRIGGERS_USUAL_H

#include "fdr/pool/pool.h"
#include "tools/base/text.h"

/* The payload of a usual block, until the next call; empty if no such call is known. Context: one
 * thread at a time. */
struct bytes usual_block(const struct pool *pool, const struct fdr_trigger_block *slow);

#endif
