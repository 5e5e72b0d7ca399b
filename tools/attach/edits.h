/* Writes to the target's code while all its threads are stopped. It is we who write, and not
 * libluge: if we are killed, the threads go on only after our last write. */
#ifndef TOOLS_ATTACH_EDITS_H
#define TOOLS_ATTACH_EDITS_H

#include "fdr/protocol/attach.h"

#include <stddef.h>

/* Leaves out the groups that a thread stays in the way of. Changes the list. */
void edits_make(struct attach_edit *edits, size_t count);

#endif
