#include "tools/recorder/values/answer.h"

#include "fdr/protocol/recipes.h"
#include "tools/recorder/asked_file.h"
#include "tools/recorder/values/added_args.h"
#include "tools/values/recipes.h"

#include <stdlib.h>

static void make_reply(const struct recorder *recorder, const struct asked_file *asked,
                       struct text *answer)
{
    const struct recipes_question *question = asked->head;
    const struct options *options = &recorder->options;
    struct recipes_request request = {
        &asked->file, asked->path, asked->asker, {0}, options->libcalls};
    for (size_t i = 0; i < options->args.count; i++)
        words_add(&request.args, options->args.items[i]);
    /* Another tag could make the answer pass for a plan. */
    if (!memcmp(question->tag, RECIPES_TAG, sizeof question->tag) &&
        added_args_list(question->added_size, &request.args))
        recipes_make(&request, answer);
    free(request.args.items);
}

int64_t recipes_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker)
{
    return asked_file_answer(recorder, question_offset, asker, sizeof(struct recipes_question),
                             make_reply);
}
