/* Answers QUESTION_PLAN. */
#ifndef TOOLS_RECORDER_PLANS_H
#define TOOLS_RECORDER_PLANS_H

#include "tools/recorder/recorder.h"

#include <sys/types.h>

/* `asker` is 0 if its pid is not known. Context: any thread. */
int64_t plans_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker);

#endif
