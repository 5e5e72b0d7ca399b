/* Answers QUESTION_PLAN. */
#ifndef TOOLS_RECORDER_PLANS_H
#define TOOLS_RECORDER_PLANS_H

#include "fdr/pool/pool.h"

#include <sys/types.h>

/* `asker` is 0 if its pid is not known. Context: any thread. */
int64_t plans_answer(struct pool *pool, uint64_t question_offset, pid_t asker);

#endif
