/* Answers QUESTION_RECIPES, by the recorder's own options and not by the pool's. */
#ifndef TOOLS_RECORDER_VALUES_ANSWER_H
#define TOOLS_RECORDER_VALUES_ANSWER_H

#include "tools/recorder/recorder.h"

#include <sys/types.h>

/* `asker` is 0 if its pid is not known. Context: any thread. */
int64_t recipes_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker);

#endif
