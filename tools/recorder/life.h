/* A recorder from its start to its log. Errors are -errno. */
#ifndef TOOLS_RECORDER_LIFE_H
#define TOOLS_RECORDER_LIFE_H

#include "tools/recorder/recorder.h"

/* Makes the pool and the files for `options`, which must be set. The store keeps a presence until
 * the caller closes it. Context: the main thread, whose death the pool then shows. */
int recorder_open(struct recorder *recorder, struct store_request request);

/* Starts the threads that look after the pool. Signals must be blocked. */
void recorder_start(struct recorder *recorder);

/* Context for these: the recorder's lock. */

/* Writes the log as it is now, and the slow calls that wait. The pool's outcome gets the totals. */
int recorder_save(struct recorder *recorder, struct save_request request);

/* The first step of that: saves those slow calls, and stops any draining. */
void recorder_stop(struct recorder *recorder);

/* Lets no process record any more. */
void recorder_close(struct recorder *recorder);

#endif
