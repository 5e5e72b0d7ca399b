#include "fdr/protocol/questions.h"

#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"

#include <errno.h>
#include <sys/param.h>

/* The asker may give up on one that has been taken. Whoever comes last frees its place. */
enum stage { BEING_WRITTEN = 1, ASKED, TAKEN, ANSWERED, GIVEN_UP };

static uint64_t status_of(uint32_t asker, enum stage stage)
{
    return (uint64_t)asker << 32 | stage;
}

static bool advance(struct pool_question *question, uint32_t asker, enum stage from, uint64_t to)
{
    return atomic_compare_exchange_strong(&question->status, &(uint64_t){status_of(asker, from)},
                                          to);
}

static struct pool_question *take_place(struct pool *pool)
{
    struct pool_question *places = pool->header->questions.places;
    for (struct pool_question *place = places; place < places + POOL_QUESTIONS; place++) {
        uint64_t status = place->status;
        if ((!status || !members_have(pool, (uint32_t)(status >> 32))) &&
            atomic_compare_exchange_strong(&place->status, &status,
                                           status_of(pool->image, BEING_WRITTEN)))
            return place;
    }
    return NULL;
}

int64_t question_ask(struct pool *pool, enum question_kind kind, uint64_t argument)
{
    struct questions_section *questions = &pool->header->questions;
    struct patience patience = {0};
    struct pool_question *question = NULL;
    uint32_t asker = pool->image;
    for (;;) {
        uint32_t seen = questions->answered;
        if (!question && (question = take_place(pool))) {
            question->kind = kind;
            question->argument = argument;
            question->status = status_of(asker, ASKED);
            questions->asked++;
            futex_wake_all(&questions->asked);
        }
        /* Before the answer is looked for: the recorder exits just after its last one. */
        bool is_gone = pool_recorder_died(pool);
        if (question && question->status == status_of(asker, ANSWERED)) {
            int64_t answer = question->answer;
            question->status = 0;
            return answer;
        }
        if (is_gone || (!pool_wait_for_recorder(pool, &questions->answered, seen, &patience) &&
                        !pool_recorder_died(pool)))
            break;
    }
    if (question && !advance(question, asker, ASKED, 0) &&
        !advance(question, asker, TAKEN, status_of(asker, GIVEN_UP)))
        advance(question, asker, ANSWERED, 0);
    return -ETIMEDOUT;
}

bool question_grow(struct pool *pool, uint64_t size)
{
    if (size > pool->header->arena.backed && question_ask(pool, QUESTION_GROW, size) < 0)
        return false;
    pool->limit = MAX(pool->limit, MIN(pool->header->arena.backed, pool->shape.capacity));
    return true;
}

bool question_take(struct pool *pool, struct question *question)
{
    for (uint32_t i = 0; i < POOL_QUESTIONS; i++) {
        struct pool_question *place = &pool->header->questions.places[i];
        uint32_t asker = (uint32_t)(place->status >> 32);
        if (advance(place, asker, ASKED, status_of(asker, TAKEN))) {
            *question = (struct question){i, asker, place->kind, place->argument};
            return true;
        }
    }
    return false;
}

void question_answer(struct pool *pool, const struct question *question, int64_t answer)
{
    struct questions_section *questions = &pool->header->questions;
    struct pool_question *place = &questions->places[question->place];
    if (place->status == status_of(question->asker, TAKEN))
        place->answer = answer;
    if (!advance(place, question->asker, TAKEN, status_of(question->asker, ANSWERED)))
        advance(place, question->asker, GIVEN_UP, 0);
    questions->answered++;
    futex_wake_all(&questions->answered);
}
