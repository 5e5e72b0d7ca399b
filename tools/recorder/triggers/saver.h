/* Saves the slow calls that triggers queue, each as STEM.slow-N.xray. N only rises, also from one
 * run to the next, so a name never comes to mean another call. */
#ifndef TOOLS_RECORDER_TRIGGERS_SAVER_H
#define TOOLS_RECORDER_TRIGGERS_SAVER_H

#include "tools/recorder/recorder.h"

void saver_start(struct recorder *recorder);

/* Returns once all that are queued have been saved. */
void saver_catch_up(struct recorder *recorder);

#endif
