/* A trigger's file holds only the time of its slow call. This sums up the calls of that function
 * which came before, for `luge why` to compare with. */
#ifndef TOOLS_RECORDER_TRIGGERS_USUAL_H
#define TOOLS_RECORDER_TRIGGERS_USUAL_H

#include "fdr/pool/pool.h"
#include "tools/base/text.h"

/* Adds the payload of a usual block; nothing if the ring has no such call. */
void text_usual_block(struct text *payload, const struct pool *pool,
                      const struct fdr_trigger_block *slow);

#endif
