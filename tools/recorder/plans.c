#include "tools/recorder/plans.h"

#include "tools/plan/answer.h"
#include "tools/recorder/asked_file.h"

static void make_reply(const struct recorder *recorder, const struct asked_file *asked,
                       struct text *answer)
{
    (void)recorder;
    const char *failure =
        plan_answer(asked->file.elf, &asked->status, asked->path, asked->asker, answer);
    if (!failure)
        return;
    answer->size = 0;
    text_add(answer, "", 1);
    text_add(answer, failure, strlen(failure) + 1);
}

int64_t plans_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker)
{
    return asked_file_answer(recorder, question_offset, asker, 0, make_reply);
}
