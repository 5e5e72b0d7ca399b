#include "runtime/event/slow/thread.h"

#include "runtime/event/own_work.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/shadow.h"
#include "runtime/event/stacks/fibers.h"
#include "runtime/event/stacks/switch.h"
#include "runtime/event/untraced.h"

#include <linux/rseq.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ABOVE_MAIN = 4096, MAIN_STACK_MAX = 1 << 30 };
enum { DESCRIPTOR_SIZE_MAX = 2048, ABOVE_DESCRIPTOR_MAX = 16 << 20, STACK_MIN = 16 << 10 };

extern void *__libc_stack_end;
extern const ptrdiff_t __rseq_offset __attribute__((weak));

static pthread_key_t thread_end;
static bool has_thread_end;
static pthread_t main_thread;
/* After an attach, the main thread may be unknown. A child that this other thread has forked also
 * has its pid for a tid, but is not on the main stack. */
static pthread_t forking_thread;

/* glibc puts a thread's descriptor at the top of its stack, and keeps the stack's start and size in
 * it, side by side. pthread_getattr_np() would call malloc(). */
static uintptr_t size_below(pthread_t thread)
{
    const uintptr_t *word = (const uintptr_t *)thread;
    for (; (uintptr_t)word < thread + DESCRIPTOR_SIZE_MAX; word++)
        if (word[0] > STACK_MIN && word[0] < thread && word[1] >= STACK_MIN &&
            word[0] + word[1] - thread - 1 < ABOVE_DESCRIPTOR_MAX)
            return thread - word[0];
    return STACK_MIN;
}

/* A free track for this thread's own stack; NULL without memory. */
static struct track *new_thread_track(void)
{
    struct track *track = track_new();
    if (!track)
        return NULL;
    if (main_thread ? pthread_equal(main_thread, pthread_self())
                    : gettid() == getpid() && !pthread_equal(forking_thread, pthread_self())) {
        struct rlimit limit = {MAIN_STACK_MAX, 0};
        getrlimit(RLIMIT_STACK, &limit);
        track->stack_base = (uintptr_t)__libc_stack_end;
        track->stack_top = track->stack_base + ABOVE_MAIN;
        track->lowest_key = -MIN(limit.rlim_cur, MAIN_STACK_MAX);
    } else {
        track->stack_base = 0;
        track->stack_top = (uintptr_t)pthread_self();
        track->lowest_key = -size_below(pthread_self());
    }
    return track;
}

/* The kernel keeps the number of the thread's CPU in its rseq area. Before glibc 2.35 there is
 * none, and a thread can have only one, which is the program's to register. */
void thread_meet(void)
{
    static const struct rseq none = {.cpu_id = RSEQ_CPU_ID_UNINITIALIZED};
    const struct rseq *area =
        &__rseq_offset ? (void *)((char *)__builtin_thread_pointer() + __rseq_offset) : &none;
    self.cpu = &area->cpu_id;
    self.tid = gettid();
    if (has_thread_end)
        pthread_setspecific(thread_end, &self);
}

bool thread_is_vfork_child(void)
{
    struct sink *sink = sink_hold();
    bool other = sink && sink->pid != untraced_getpid();
    sink_drop(sink);
    return other;
}

static struct track *vfork_child_track(void)
{
    if (self.vfork_child && self.vfork_child->identity.pid != getpid())
        thread_release(self.vfork_child);
    return self.vfork_child ? self.vfork_child : (self.vfork_child = new_thread_track());
}

/* posix_spawn(), and with it system() and popen(), starts a child like vfork's on a stack of its
 * own. That child runs only the C library's code. */
static bool is_spawned_child(const struct event *event)
{
    return PEEK(process.has_detours) && event->frame &&
           (!self.home || track_key(self.home, event->frame) < self.home->lowest_key) &&
           thread_is_vfork_child();
}

struct track *thread_track(const struct event *event)
{
    self.current = track_current();
    if (!self.cpu)
        thread_meet();
    if (!self.vforked && is_spawned_child(event))
        self.vforked = 1;
    if (self.vforked && thread_is_vfork_child())
        return vfork_child_track();
    self.vforked -= self.vforked > 0;
    if (self.vfork_child)
        thread_release(self.vfork_child);
    if (!self.home && (self.home = new_thread_track()) && !self.current)
        self.current = self.home;
    return self.home ? switch_to_stack(event) : NULL;
}

void thread_release(struct track *track)
{
    fibers_take(track);
    spin_take(&track->lock);
    const struct sink *sink = atomic_load(&process.sink);
    if (sink && track->epoch == sink->epoch && track->epoch == PEEK(*process.epoch)) {
        /* Its losses are counted already, and a note of them would evict calls of others. */
        bool has_only_losses = track->starved && !track->logged_depth;
        /* A vfork child that went on to exec ends like any process that did. */
        if (track != self.vfork_child && !has_only_losses) {
            shadow_settle(track);
            shadow_abandon(track, 0);
        }
        track_unpin(track, 1);
        track->is_fiber |= track == self.vfork_child; /* This thread's name is not its name. */
        segment_pause(track, SEAL_ENDED);
        if (track == self.home) {
            self.epoch = track->epoch;
            self.serial = track->identity.serial;
            self.sequence = track->sequence;
        }
    }
    track_free(track);
    if (track == self.current)
        self.current = NULL;
    if (track == self.home)
        self.home = NULL;
    if (track == self.vfork_child)
        self.vfork_child = NULL;
}

static int release_all(void *unused)
{
    (void)unused;
    self.ending = true;
    self.vforked = false;
    if (self.vfork_child)
        thread_release(self.vfork_child);
    /* Another thread may resume the fiber that this one ran last. */
    if ((self.current = track_current()) != self.home)
        switch_away();
    if (self.home && (self.home->runner == &self || self.home->state == TRACK_PARKED))
        thread_release(self.home);
    if (self.idle_fiber)
        thread_release(self.idle_fiber);
    self.home = self.idle_fiber = NULL;
    return 0;
}

static void end_thread(void *unused)
{
    own_work(release_all, unused);
    if (process.session && syscall(SYS_gettid) == untraced_getpid())
        process.session->end_main_thread();
}

void threads_start(void)
{
    /* Early, because only glibc's first 32 keys are set without malloc(). */
    has_thread_end = !pthread_key_create(&thread_end, end_thread);
    if (gettid() == getpid()) {
        main_thread = pthread_self();
        thread_meet();
    }
}

void threads_before_fork(void)
{
    if (!main_thread && gettid() != getpid())
        forking_thread = pthread_self();
}

void threads_forget_all(void)
{
    tracks_unlock_after_fork();
    fibers_forget_all();
    FOR_EACH_TRACK(track) {
        if (track->state == TRACK_FREE)
            continue;
        for (struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
            *pin = (struct pin){0};
        track_free(track);
    }
    self.current = self.home = self.vfork_child = self.idle_fiber = NULL;
    self.vforked = false;
    thread_meet();
}
