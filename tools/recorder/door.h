/* Lets programs that the recorded ones start join the recording; see fdr/protocol/handover.h. */
#ifndef TOOLS_RECORDER_DOOR_H
#define TOOLS_RECORDER_DOOR_H

#include "fdr/protocol/handover.h"
#include "tools/recorder/recorder.h"

enum { DOOR_ADDRESS_SIZE = 128 };

/* For whoever shows the key that `address`, a value for POOL_VARIABLE, holds. 0 or -errno. */
int door_open_with_key(char address[DOOR_ADDRESS_SIZE]);

/* For the descendants of members, at the first free name from this one on. */
void door_open_for_descendants(uint64_t name);

void door_start(struct recorder *recorder);

/* Removes its file. */
void door_remove(void);

/* Sends the pool with this presence, or an error. */
int door_hand_over(const struct recorder *recorder, int socket, int error, int presence);

#endif
