/* What a process asks of the recorder. It goes through the pool, so it needs no descriptor and no
 * rights. Async-signal-safe. */
#ifndef FDR_PROTOCOL_QUESTIONS_H
#define FDR_PROTOCOL_QUESTIONS_H

#include "fdr/pool/pool.h"

/* An answer below zero is -errno. */
enum question_kind {
    QUESTION_GROW,  /* The argument is a size; see `grow` in struct pool. */
    QUESTION_NAMES, /* The offset of a names block. Gives that of one with more names. */
    QUESTION_PLAN,  /* The offset of a struct plan_question. Gives 0 once the board has it. */
    /* The asker has stopped recording and has given up its presence. These give an enum ending. */
    QUESTION_EXIT,    /* Write the log if no process is left. */
    QUESTION_LEAVE,   /* Write the log in any case. */
    QUESTION_STOP,    /* The same, and end the recording for all. */
    QUESTION_RECIPES, /* As QUESTION_PLAN, for a struct recipes_question. */
};

enum ending { OTHERS_GO_ON, LOG_IS_WRITTEN };

/* Waits as long as the recorder works; -ETIMEDOUT if it has died or stalled. */
int64_t question_ask(struct pool *pool, enum question_kind kind, uint64_t argument);

/* A pool's `grow`, for a member. */
bool question_grow(struct pool *pool, uint64_t size);

/* The recorder's side. */
struct question {
    uint32_t place, asker;
    enum question_kind kind;
    uint64_t argument;
};

/* Takes one that nobody has taken yet. `asked` in the pool's section rises with each new one. */
bool question_take(struct pool *pool, struct question *question);
void question_answer(struct pool *pool, const struct question *question, int64_t answer);

#endif
