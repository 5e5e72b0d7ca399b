#include "tools/recorder/life.h"

#include "fdr/pool/chunks.h"
#include "fdr/pool/files/link.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "fdr/protocol/orders.h"
#include "fdr/protocol/pool_options.h"
#include "fdr/protocol/slow_calls.h"
#include "tools/recorder/answers.h"
#include "tools/recorder/keeper.h"
#include "tools/recorder/triggers/saver.h"
#include "tools/recorder/values/added_args.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct pool *guarded;

/* A process that has the ring's file may cut it short. Then we read zeros. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t page = (uintptr_t)getpagesize(), address = (uintptr_t)info->si_addr;
    if (address - (uintptr_t)guarded->bytes >= guarded->shape.capacity ||
        mmap((void *)(address / page * page), page, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

/* The kernel marks the word when this thread dies. Unlike a robust mutex, this list keeps no
 * pointer in the pool. */
static void show_own_death(_Atomic uint32_t *word)
{
    static struct robust_list entry;
    static struct robust_list_head head;
    entry.next = &head.list;
    head = (struct robust_list_head){{&entry}, (long)((uintptr_t)word - (uintptr_t)&entry), NULL};
    *word = (uint32_t)gettid();
    syscall(SYS_set_robust_list, &head, sizeof head);
}

static bool grow(struct pool *pool, uint64_t size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool grown = store_grow(&((struct recorder *)pool)->store, pool, size);
    pthread_mutex_unlock(&lock);
    return grown;
}

int recorder_open(struct recorder *recorder, struct store_request request)
{
    struct pool *pool = &recorder->pool;
    struct store *store = &recorder->store;
    int error = store_open(store, pool, &request);
    if (error)
        return error;
    pthread_mutex_init(&recorder->lock, NULL);
    guarded = pool;
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);
    pool->grow = grow;
    pool->image = members_add(pool, getpid(), SPACE_HOME);
    show_own_death(&pool->header->recorder.tid);
    if ((recorder->watch_fd = store_reopen(store)) < 0 || store->presence_fd < 0)
        error = -EPIPE;
    else if (!pool_add_options(pool, &recorder->options) ||
             (recorder->options.triggers.globs.count &&
              !slow_calls_prepare(pool, (uint32_t)options_trigger_files(&recorder->options))))
        error = -ENOMEM;
    if (error) {
        store_cancel(store);
        return error;
    }
    link_lock_for_recorder(recorder->watch_fd);
    board_create(&recorder->board);
    if (recorder->options.control)
        added_args_create(store->inode);
    return 0;
}

void recorder_start(struct recorder *recorder)
{
    if (recorder_drains(recorder) && !recorder->drain_elsewhere)
        drain_start(&recorder->drain, &recorder->pool, recorder->store.output_fd);
    keeper_start(recorder);
    answers_start(recorder);
    if (recorder->options.triggers.globs.count)
        saver_start(recorder);
}

void recorder_close(struct recorder *recorder)
{
    recorder->is_closed = true;
    pool_close(&recorder->pool);
    orders_ring_bell(&recorder->pool);
}

void recorder_stop(struct recorder *recorder)
{
    if (recorder->options.triggers.globs.count)
        saver_catch_up(recorder);
    if (recorder_drains(recorder))
        keeper_stop(recorder);
}

int recorder_save(struct recorder *recorder, struct save_request request)
{
    struct log_totals totals;
    int error;
    recorder_stop(recorder);
    if (recorder_drains(recorder)) {
        error = drain_finish(&recorder->drain, request.end_ticks, request.died);
        totals = recorder->drain.totals;
    } else {
        keeper_follow_output(recorder, request);
        error = store_save(&recorder->store, &recorder->pool, request, &totals);
    }
    if (!error)
        recorder->pool.header->outcome.totals = totals;
    return error;
}
