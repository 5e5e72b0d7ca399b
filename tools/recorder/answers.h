/* Answers what the processes of a recording ask; see fdr/protocol/questions.h. */
#ifndef TOOLS_RECORDER_ANSWERS_H
#define TOOLS_RECORDER_ANSWERS_H

#include "tools/recorder/recorder.h"

void answers_start(struct recorder *recorder);

#endif
