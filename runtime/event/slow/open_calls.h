/* The calls that were open when `luge attach` came. Each thread takes its own at its first event,
 * so that they show around the trace, with their starts cut off. */
#ifndef RUNTIME_EVENT_SLOW_OPEN_CALLS_H
#define RUNTIME_EVENT_SLOW_OPEN_CALLS_H

#include "runtime/event/track.h"

/* `calls` have their ids, and stay for good. Context: the control lock, as recording begins. */
void open_calls_set(struct attach_frame *calls);

/* Context: own work, with the track locked. */
void open_calls_take(struct track *track);

/* Records those of the threads that have had no event. Context: the control lock, as it ends;
 * after thread_meet(). */
void open_calls_finish(void);

#endif
