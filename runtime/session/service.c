#include "runtime/session/service.h"

#include "fdr/base/futex.h"
#include "runtime/event/trigger.h"
#include "runtime/os/notice.h"
#include "runtime/os/own_work.h"
#include "runtime/os/sanitizers.h"
#include "runtime/session/control.h"
#include "runtime/sites/budget.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#define FOREVER_NS (3600 * NS_PER_SECOND)
enum { STOP_PATIENCE_S = 5 };

struct service {
    void (*run)(void);
    pthread_t thread;
    _Atomic bool running;
    _Atomic uint32_t ready; /* A futex. */
};

static pid_t owner; /* The process that the threads are in. */
static _Atomic bool stopping;
static _Atomic uint32_t wakes, wakes_served; /* `wakes` is the watcher's futex. */

static void watch(void);
static void answer(void);
static struct service watcher = {.run = watch}, answerer = {.run = answer};

static void say_ready(struct service *service)
{
    service->ready = true;
    futex_wake_all(&service->ready);
}

void service_wake_watcher(void)
{
    wakes++;
    futex_wake_all(&wakes);
}

bool service_is_saving(void)
{
    return wakes != wakes_served;
}

static void watch(void)
{
    prctl(PR_SET_NAME, "luge");
    say_ready(&watcher);
    for (;;) {
        uint32_t seen = wakes;
        bool last = stopping;
        if (seen != wakes_served)
            trigger_save_pending();
        wakes_served = seen;
        if (last)
            return;
        futex_wait(&wakes, seen, process.sampling ? budget_review() : FOREVER_NS);
    }
}

static void answer(void)
{
    int listener = control_listen();
    say_ready(&answerer);
    if (listener >= 0)
        control_serve(listener, &stopping);
}

static void *run(void *pointer)
{
    struct service *service = pointer;
    self.muted = self.is_service = true;
    /* This lets glibc's own signals in again, without which setuid() would wait for us for ever. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (close_range(0, ~0U, CLOSE_RANGE_UNSHARE) && !unshare(CLONE_FILES))
        closefrom(0);
    sanitizers_look_away();
    service->run();
    sanitizers_look_again();
    return NULL;
}

static void launch(struct service *service)
{
    service->ready = false;
    pthread_attr_t attributes;
    size_t stack_size;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_size);
    pthread_attr_setstacksize(&attributes, stack_size + OWN_STACK_SIZE);
    int error = pthread_create(&service->thread, &attributes, run, service);
    pthread_attr_destroy(&attributes);
    if (error) {
        warning("`control`, `trigger` and `budget` need a thread: %s", strerrordesc_np(error));
        return;
    }
    while (!service->ready)
        futex_wait(&service->ready, false, FOREVER_NS);
    service->running = true;
}

static bool needs_watcher(void)
{
    return session_options.budget_ppm || session_options.triggers.globs.count;
}

void service_start(void)
{
    owner = getpid();
    stopping = false;
    if (needs_watcher())
        launch(&watcher);
    if (session_options.control)
        launch(&answerer);
}

static bool is_running(void)
{
    return watcher.running || answerer.running;
}

static int restart(void *unused)
{
    (void)unused;
    watcher.running = answerer.running = false;
    wakes_served = wakes;
    service_start();
    return 0;
}

void service_follow_fork(void)
{
    if (is_running() && owner != getpid())
        own_work(restart, NULL);
}

static void join(struct service *service)
{
    struct timespec limit = sanitizer_safe_deadline(STOP_PATIENCE_S);
    if (atomic_exchange(&service->running, false))
        pthread_timedjoin_np(service->thread, NULL, &limit);
}

static int stop(void *for_good)
{
    struct session *session = session_hold();
    bool ours = owner == getpid() && (for_good || !session || session->kind != SESSION_ATTACHED);
    session_drop(session);
    if (!ours)
        return 0;
    stopping = true;
    service_wake_watcher();
    if (answerer.running)
        control_wake();
    join(&watcher);
    join(&answerer);
    return 0;
}

void service_stop(bool for_good)
{
    if (is_running())
        own_work(stop, for_good ? &stopping : NULL);
}

static int say_ended(void *unused)
{
    (void)unused;
    warning("`control`, `trigger` and `budget` have ended with the main thread; keep it alive, as "
            "in pause()");
    return 0;
}

void service_main_thread_ended(void)
{
    self.unasked = true;
    if (is_running() && owner == getpid())
        own_work(say_ended, NULL);
    service_stop(true);
}
