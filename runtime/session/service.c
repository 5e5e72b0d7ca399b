#include "runtime/session/service.h"

#include "fdr/pool/recorder.h"
#include "fdr/protocol/orders.h"
#include "runtime/event/own_work.h"
#include "runtime/event/timing/samples.h"
#include "runtime/event/track.h"
#include "runtime/event/untraced.h"
#include "runtime/os/loader.h"
#include "runtime/os/notice.h"
#include "runtime/os/sanitizers.h"
#include "runtime/session/control.h"
#include "runtime/session/end.h"
#include "runtime/session/follow.h"
#include "runtime/sites/budget/budget.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The thread looks this often whether the recorder has died. */
#define LOOK_NS NS_PER_SECOND
enum { END_LOOKS = 50000, END_LOOK_US = 100, TURN_NS = 300000 };

/* A process lives until this count is 0, and ours must not keep it alive. */
static _Atomic unsigned *thread_count;

static _Atomic pid_t owner;  /* The process that has a thread. */
static _Atomic uint32_t job; /* The epoch that the thread is to serve. */
static _Atomic int threads;
static _Atomic pid_t last_tid;

struct round {
    uint32_t epoch;
    _Atomic uint32_t *bell;
    uint32_t rung;
    uint64_t wait_ns;
};

void service_prepare(void)
{
    if (!thread_count)
        thread_count = loader_thread_count();
}

static int work(void *pointer)
{
    struct round *round = pointer;
    end_if_over();
    struct session *session = session_running();
    if (!session || session->sink.epoch != round->epoch)
        return 0;
    if (session_options.control)
        follow_orders(session);
    if (process.sampling)
        round->wait_ns = budget_review();
    return 0;
}

/* False if the thread is to end. It takes the control lock only if there is work. */
static bool serve_once(struct round *round)
{
    struct sink *sink = sink_hold();
    bool serves =
        sink && sink == process.sink && sink->epoch == round->epoch && job == round->epoch;
    bool has_work = false;
    if (serves) {
        /* The budget's reviews come often enough to see orders in time. */
        round->bell = process.sampling ? &samples.bell : &sink->pool.header->orders.bell;
        round->rung = *round->bell;
        round->wait_ns = LOOK_NS;
        has_work =
            process.sampling || pool_has_ended(&sink->pool) || follow_has_work(session_of(sink));
    }
    sink_drop(sink);
    if (has_work)
        locked_call(work, round);
    /* The pool may be gone by now, which the kernel only reports. */
    if (serves && *process.epoch == round->epoch)
        futex_wait(round->bell, round->rung, round->wait_ns);
    return serves;
}

/* False if the program's last thread has ended, and is running exit(). */
static bool be_counted_again(void)
{
    unsigned count = thread_count ? *thread_count : 1;
    while (thread_count && count && !atomic_compare_exchange_weak(thread_count, &count, count + 1))
        continue;
    return count;
}

/* Before glibc 2.34 the count cannot be found, so we look whether the main thread is gone and no
 * other is left. Our thread's end then ends the process. */
static bool is_the_last_thread(void)
{
    enum { LINKS_WITH_TWO_THREADS = 4 };
    struct stat all;
    return !thread_count && !stat("/proc/self/task", &all) &&
           all.st_nlink == LINKS_WITH_TWO_THREADS && stat("/proc/self/exe", &all) &&
           errno == ENOENT;
}

/* Among many busy threads, ours would wait for a turn of each, and the budget with it. From Linux
 * 6.12 on, a thread that asks for short turns comes first. A filter may kill for asking. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline, period;
    } wishes;
    if (prctl(PR_GET_SECCOMP) || syscall(SYS_sched_getattr, 0, &wishes, sizeof wishes, 0))
        return;
    wishes.turn_ns = TURN_NS;
    syscall(SYS_sched_setattr, 0, &wishes, 0);
}

static void *run(void *epoch)
{
    self.muted = notice_is_unexpected = true;
    process.starting_thread = 0;
    last_tid = gettid();
    /* This lets glibc's own signals in again, without which setuid() would wait for us for ever. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "luge");
    if (process.sampling)
        ask_for_short_turns();
    sanitizers_look_away();
    for (struct round round = {.epoch = (uint32_t)(uintptr_t)epoch};
         serve_once(&round) && !is_the_last_thread();)
        continue;
    sanitizers_look_again();
    threads--;
    while (!be_counted_again())
        pause();
    return NULL;
}

/* glibc ends the process if a sandbox refuses a new thread the rseq call that the main thread got.
 * With these arguments the kernel itself answers EINVAL. */
static bool new_thread_would_abort(void)
{
    extern const unsigned __rseq_size __attribute__((weak));
    return &__rseq_size && __rseq_size && syscall(SYS_rseq, NULL, 0, 0, 0) && errno != EINVAL;
}

static int launch(void *unused)
{
    (void)unused;
    pthread_attr_t attributes;
    size_t stack_size;
    if (atomic_exchange(&owner, getpid()) != getpid())
        threads = 0;
    job = *process.epoch;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_getstacksize(&attributes, &stack_size);
    pthread_attr_setstacksize(&attributes, stack_size + OWN_STACK_SIZE);
    threads++;
    int error =
        new_thread_would_abort() || futex_is_refused()
            ? EPERM
            : pthread_create(&process.starting_thread, &attributes, run, (void *)(uintptr_t)job);
    pthread_attr_destroy(&attributes);
    if (error) {
        threads--;
        process.starting_thread = 0;
        warning("`control` and `budget` need a thread: %s", strerrordesc_np(error));
    } else if (thread_count) {
        (*thread_count)--;
    }
    return 0;
}

static bool is_needed(void)
{
    return process.sink && (session_options.control || session_options.budget_ppm);
}

void service_start(void)
{
    if (session_options.control)
        follow_orders(session_running());
    if (is_needed())
        launch(NULL);
}

void service_follow_fork(void)
{
    if (owner && owner != untraced_getpid() && is_needed() && *process.epoch >= EPOCH_FIRST)
        own_work(launch, NULL);
}

static int wait_for_end(void *unused)
{
    (void)unused;
    int looks = 0;
    while (threads && job != *process.epoch && looks++ < END_LOOKS)
        usleep(END_LOOK_US);
    /* Until then it still counts as a thread, as for unshare(). */
    while (!threads && !syscall(SYS_tgkill, getpid(), last_tid, 0) && looks++ < END_LOOKS)
        usleep(END_LOOK_US);
    return 0;
}

void service_wait_for_end(void)
{
    if (owner == untraced_getpid() && !self.muted)
        own_work(wait_for_end, NULL);
}

static int end_with_main_thread(void *unused)
{
    (void)unused;
    if (!is_needed())
        return 0;
    warning("`control` and `budget` have ended with the main thread, as they must before glibc "
            "2.34; keep it alive, as in pause()");
    job = EPOCH_FORKED;
    orders_ring_bell(&process.sink->pool);
    return 0;
}

void service_main_thread_ends(void)
{
    notice_is_unexpected = true;
    if (thread_count || owner != untraced_getpid())
        return;
    locked_call(end_with_main_thread, NULL);
    service_wait_for_end();
}
