/* Answers a question in a process of its own, so that a file that makes the work crash, loop or eat
 * all memory does not end the recording. */
#ifndef TOOLS_RECORDER_ISOLATE_H
#define TOOLS_RECORDER_ISOLATE_H

#include "tools/base/text.h"
#include "tools/recorder/recorder.h"

/* Fills an empty `answer`, or leaves it empty if it has none for now. It runs in a fork of the
 * recorder with only the standard descriptors, and may take no lock of the recorder's. */
typedef void isolated_work(const void *context, struct text *answer);

/* Puts the answer to `question` on the board, unless it is there. Returns 0; -ENOENT if there is
 * none; -EPIPE if the work died, now or earlier; or another -errno. Context: any thread. */
int isolate_answer(struct recorder *recorder, struct bytes question, isolated_work *work,
                   const void *context);

#endif
