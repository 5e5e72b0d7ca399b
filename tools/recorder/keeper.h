/* The thread that looks after the pool and the output while the program runs: it drains, frees what
 * dead processes held, and notices when the output is rotated. */
#ifndef TOOLS_RECORDER_KEEPER_H
#define TOOLS_RECORDER_KEEPER_H

#include "tools/recorder/recorder.h"

void keeper_start(struct recorder *recorder);
void keeper_stop(struct recorder *recorder);

/* If the link has been renamed, saves the ring there. If it has gone or been emptied, writes a new
 * one. Context: the recorder's lock. */
void keeper_follow_output(struct recorder *recorder, struct save_request request);

#endif
