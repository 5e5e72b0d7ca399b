#include "tools/recorder/plans.h"

#include "fdr/protocol/plan_question.h"
#include "tools/plan/answer.h"
#include "tools/recorder/asked_file.h"

static void make_reply(const struct recorder *recorder, const struct asked_file *asked,
                       struct text *answer)
{
    (void)recorder;
    struct text plan = {0};
    const char *failure =
        plan_answer(asked->file.elf, &asked->status, asked->path, asked->asker, &plan);
    text_add(answer, &(struct plan_reply){!failure}, sizeof(struct plan_reply));
    text_add(answer, failure ? failure : plan.start, failure ? strlen(failure) + 1 : plan.size);
    text_free(&plan);
}

int64_t plans_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker)
{
    return asked_file_answer(recorder, question_offset, asker, 0, make_reply);
}
