/* Does what libluge asks for while we call it; see fdr/protocol/attach.h. */
#ifndef TOOLS_ATTACH_FAVOURS_H
#define TOOLS_ATTACH_FAVOURS_H

#include "tools/recorder/recorder.h"

/* `recorder` is NULL where no pool is to be had. */
void favours_prepare(const struct recorder *recorder);

/* A call_watcher. */
void favours_grant(const uint64_t *arguments);

/* Why the pool could not be handed over, as -errno; or 0. */
int favours_pool_error(void);

#endif
