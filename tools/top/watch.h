/* The thread of `luge top` that looks at the recording each second, and runs the screen. */
#ifndef TOOLS_TOP_WATCH_H
#define TOOLS_TOP_WATCH_H

#include "tools/top/view.h"

/* Without a view there is no screen. At the user's wish, or once `duration_ns` have passed, it
 * sends this process SIGTERM. */
void watch_start(struct view *view, uint64_t duration_ns);

bool watch_has_asked_to_end(void);

/* Closes the screen. */
void watch_stop(void);

#endif
