#include "tools/base/parallel.h"

#include "tools/base/progress.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/param.h>

/* With a spare lane each, workers go on while an earlier job is unfinished or being delivered. */
enum { LANES_PER_WORKER = 2, STACK_SIZE = 8 << 20 };

struct crew {
    const struct jobs *jobs;
    size_t lane_count;
    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t lane_freed;
    size_t started, delivered;
    bool finished[PARALLEL_LANES], delivering;
    struct progress progress; /* For the worker that is delivering. */
};

/* Lock held. */
static void deliver_finished(struct crew *crew)
{
    const struct jobs *jobs = crew->jobs;
    crew->delivering = true;
    for (size_t lane; crew->finished[lane = crew->delivered % crew->lane_count];) {
        size_t job = crew->delivered;
        pthread_mutex_unlock(&crew->lock);
        if (jobs->deliver)
            jobs->deliver(jobs->context, job, lane);
        progress_show(&crew->progress, job, jobs->count);
        pthread_mutex_lock(&crew->lock);
        crew->finished[lane] = false;
        crew->delivered++;
        pthread_cond_broadcast(&crew->lane_freed);
    }
    crew->delivering = false;
}

static void *work(void *context)
{
    struct crew *crew = context;
    const struct jobs *jobs = crew->jobs;
    pthread_mutex_lock(&crew->lock);
    while (crew->started < jobs->count) {
        if (crew->started - crew->delivered == crew->lane_count) {
            pthread_cond_wait(&crew->lane_freed, &crew->lock);
            continue;
        }
        size_t job = crew->started++, lane = job % crew->lane_count;
        pthread_mutex_unlock(&crew->lock);
        jobs->work(jobs->context, job, lane);
        pthread_mutex_lock(&crew->lock);
        crew->finished[lane] = true;
        if (!crew->delivering)
            deliver_finished(crew);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static size_t worker_count(size_t job_count)
{
    cpu_set_t cores;
    size_t core_count = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (size_t)CPU_COUNT(&cores);
    return MIN(MIN(core_count, job_count), PARALLEL_LANES / LANES_PER_WORKER);
}

void parallel_run(const struct jobs *jobs)
{
    size_t workers = worker_count(jobs->count), helpers = 0;
    struct crew crew = {.jobs = jobs,
                        .lane_count = workers > 1 ? workers * LANES_PER_WORKER : 1,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .lane_freed = PTHREAD_COND_INITIALIZER};
    crew.progress = progress_start(jobs->activity);
    pthread_t threads[PARALLEL_LANES];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    while (helpers + 1 < workers && !pthread_create(&threads[helpers], &attributes, work, &crew))
        helpers++;
    pthread_attr_destroy(&attributes);
    work(&crew);
    while (helpers)
        pthread_join(threads[--helpers], NULL);
    progress_erase();
}
