#include "runtime/event/slow/thread.h"

#include "runtime/event/own_work.h"
#include "runtime/event/slow/fiber.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/shadow.h"

#include <linux/rseq.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { ABOVE_MAIN = 4096 };

extern void *__libc_stack_end;
extern const ptrdiff_t __rseq_offset __attribute__((weak));

static pthread_key_t thread_end;
static bool has_thread_end;
static pthread_t main_thread;

/* glibc puts a thread's descriptor at the top of its stack. */
static uintptr_t stack_top(void)
{
    bool is_main = main_thread ? pthread_equal(main_thread, pthread_self()) : gettid() == getpid();
    return is_main ? (uintptr_t)__libc_stack_end + ABOVE_MAIN : (uintptr_t)pthread_self();
}

struct track *thread_new_track(void)
{
    struct track *track = track_new();
    if (track)
        track->stack_top = stack_top();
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
    if (has_thread_end)
        pthread_setspecific(thread_end, &self);
}

bool thread_is_vfork_child(void)
{
    struct sink *sink = sink_hold();
    bool other = sink && sink->pid != getpid();
    sink_drop(sink);
    return other;
}

static struct track *vfork_child_track(void)
{
    if (self.vfork_child && self.vfork_child->identity.pid != getpid())
        thread_release(self.vfork_child);
    return self.vfork_child ? self.vfork_child : (self.vfork_child = thread_new_track());
}

struct track *thread_track(void)
{
    if (!self.cpu)
        thread_meet();
    if (self.vforked && thread_is_vfork_child())
        return vfork_child_track();
    self.vforked -= self.vforked > 0;
    if (self.vfork_child)
        thread_release(self.vfork_child);
    if (!self.current)
        self.current =
            self.on_fiber || self.home ? fiber_track() : (self.home = thread_new_track());
    return self.current;
}

void thread_release(struct track *track)
{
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
    fiber_forget(track);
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
    if (self.current)
        thread_release(self.current);
    if (self.home && self.home->runner == &self &&
        (self.home->state == TRACK_RUNNING || fiber_take(self.home)))
        thread_release(self.home);
    if (self.idle_fiber)
        thread_release(self.idle_fiber);
    self.home = self.idle_fiber = NULL;
    self.on_fiber = false;
    return 0;
}

static void end_thread(void *unused)
{
    own_work(release_all, unused);
    if (process.session && gettid() == getpid())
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

void threads_forget_all(void)
{
    tracks_unlock_after_fork();
    FOR_EACH_TRACK(track) {
        if (track->state == TRACK_FREE)
            continue;
        for (struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
            *pin = (struct pin){0};
        fiber_forget(track);
        track_free(track);
    }
    self.current = self.home = self.vfork_child = self.idle_fiber = NULL;
    self.vforked = false;
    thread_meet();
}
