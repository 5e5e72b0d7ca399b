#include "tools/recorder/answers.h"

#include "fdr/base/futex.h"
#include "fdr/base/hash.h"
#include "fdr/pool/blocks.h"
#include "tools/base/array.h"
#include "tools/base/table.h"
#include "tools/names/complete.h"
#include "tools/recorder/plans.h"
#include "tools/recorder/processes.h"
#include "tools/recorder/values/answer.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

struct job {
    struct recorder *recorder;
    struct question question;
};

/* Bounds the threads, whatever is written to the pool. */
static sem_t free_threads;

static pid_t pid_of_asker(const struct job *job)
{
    struct finder finder = {.pool = &job->recorder->pool};
    pid_t pid =
        finder_pid(&finder, member_identity(members_place(finder.pool, job->question.asker)));
    finder_free(&finder);
    return pid > 0 ? pid : 0;
}

static int64_t seek_names(const struct job *job, struct block_view block, uint64_t key)
{
    void *copy = malloc(block.size);
    size_t size;
    void *completed = copy ? names_block_completed(memcpy(copy, block.payload, block.size),
                                                   block.size, pid_of_asker(job), &size)
                           : NULL;
    uint64_t offset = completed ? pool_add_block(&job->recorder->pool, FDR_BLOCK_NAMES, key,
                                                 &(struct iovec){completed, size}, 1)
                                : 0;
    free(copy);
    free(completed);
    return offset ? (int64_t)offset : -ENOENT;
}

/* Each file is looked for once, though every worker of a server asks. */
static int64_t answer_names(const struct job *job)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table sought;
    const struct pool *pool = &job->recorder->pool;
    struct block_view block = pool_block_at(pool, job->question.argument);
    if (block.type != FDR_BLOCK_NAMES || block.size < sizeof(struct fdr_names_block))
        return -EINVAL;
    uint64_t key = hash_word(((const struct fdr_names_block *)block.payload)->key, 1) | 1;
    pthread_mutex_lock(&lock);
    int64_t answer = (int64_t)pool_find_block(pool, key).offset;
    if (!answer && !table_get(&sought, key) && (answer = seek_names(job, block, key)) < 0)
        table_set(&sought, key, 1);
    pthread_mutex_unlock(&lock);
    return answer ? answer : -ENOENT;
}

static int64_t answer_to(const struct job *job)
{
    struct pool *pool = &job->recorder->pool;
    switch (job->question.kind) {
    case QUESTION_GROW:
        return pool->grow(pool, job->question.argument) ? 0 : -ENOSPC;
    case QUESTION_NAMES:
        return answer_names(job);
    case QUESTION_PLAN:
        return plans_answer(job->recorder, job->question.argument, pid_of_asker(job));
    case QUESTION_RECIPES:
        return recipes_answer(job->recorder, job->question.argument, pid_of_asker(job));
    default:
        return -EINVAL;
    }
}

static void *work(void *pointer)
{
    struct job *job = pointer;
    enum question_kind kind = job->question.kind;
    if ((kind == QUESTION_EXIT || kind == QUESTION_LEAVE || kind == QUESTION_STOP) &&
        job->recorder->answer_ending)
        job->recorder->answer_ending(job->recorder, &job->question);
    else
        question_answer(&job->recorder->pool, &job->question, answer_to(job));
    free(job);
    sem_post(&free_threads);
    return NULL;
}

/* Some answers take long, so each gets a thread. */
static void *listen_for_questions(void *pointer)
{
    struct recorder *recorder = pointer;
    _Atomic uint32_t *asked = &recorder->pool.header->questions.asked;
    for (;;) {
        uint32_t seen = *asked;
        for (struct question question; question_take(&recorder->pool, &question);) {
            struct job *job = array_new(1, sizeof *job);
            *job = (struct job){recorder, question};
            sem_wait(&free_threads);
            pthread_t thread;
            if (pthread_create(&thread, NULL, work, job))
                work(job);
            else
                pthread_detach(thread);
        }
        futex_wait(asked, seen, 10 * NS_PER_SECOND);
    }
    return NULL;
}

void answers_start(struct recorder *recorder)
{
    sem_init(&free_threads, 0, POOL_QUESTIONS);
    pthread_detach(recorder_thread(listen_for_questions, recorder));
}
