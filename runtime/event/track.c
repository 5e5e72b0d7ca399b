#include "runtime/event/track.h"

#include "runtime/event/fiber.h"
#include "runtime/event/segment.h"
#include "runtime/event/shadow.h"
#include "runtime/os/memory.h"
#include "runtime/os/own_work.h"
#include "runtime/session/service.h"
#include "runtime/session/session.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/rseq.h>
#include <unistd.h>

enum { TRACK_SIZE = 8 << 10, GROWTH = 4, LARGE_STACK = 1 << 15, ABOVE_MAIN = 4096 };

extern void *__libc_stack_end;

struct track no_track;
_Thread_local struct self self = {.track = &no_track};

static struct track *_Atomic all_tracks;
static _Atomic uint32_t free_tracks;
static pthread_key_t thread_end;
static bool has_thread_end;
static pthread_t main_thread;

struct track *tracks_first(void)
{
    return atomic_load(&all_tracks);
}

/* glibc puts a thread's descriptor at the top of its stack. */
static uintptr_t stack_top(void)
{
    bool is_main = main_thread ? pthread_equal(main_thread, pthread_self()) : gettid() == getpid();
    return is_main ? (uintptr_t)__libc_stack_end + ABOVE_MAIN : (uintptr_t)pthread_self();
}

static struct track *reuse_track(void)
{
    for (struct track *track = tracks_first(); track && PEEK(free_tracks); track = track->next) {
        uint32_t state = TRACK_FREE;
        if (PEEK(track->state) == state &&
            atomic_compare_exchange_strong(&track->state, &state, TRACK_RUNNING)) {
            free_tracks--;
            return track;
        }
    }
    return NULL;
}

struct track *track_new(void)
{
    struct track *track = reuse_track();
    if (!track) {
        if (!(track = map_zeros(TRACK_SIZE)))
            return NULL;
        track->state = TRACK_RUNNING;
        track->frames = (struct frame *)(track + 1);
        track->capacity = (TRACK_SIZE - sizeof *track) / sizeof(struct frame) - 2;
        PEEK(track->frames)->key = UINT64_MAX;
        segment_use_stub(track, 0);
        track->next = tracks_first();
        while (!atomic_compare_exchange_weak(&all_tracks, &track->next, track))
            continue;
    }
    track->stack_top = stack_top();
    track->is_fiber = false;
    track->runner = &self;
    return track;
}

/* An interrupted event, or a thread that looks for open ids, may still hold the old frames. */
bool track_grow(struct track *track, uint32_t depth)
{
    if (depth < track->capacity)
        return true;
    size_t capacity = MIN((size_t)track->capacity * GROWTH, PROGRESS_DEPTH_MAX);
    struct frame *frames = capacity > depth ? map_zeros((capacity + 2) * sizeof *frames) : NULL;
    if (!frames)
        return false;
    track->frames = memcpy(frames, PEEK(track->frames), (depth + 1ULL) * sizeof *frames);
    track->capacity = (uint32_t)capacity;
    return true;
}

/* The kernel keeps the number of the thread's CPU in its rseq area. */
void track_meet_thread(void)
{
    const struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    self.cpu = &area->cpu_id;
    if (has_thread_end)
        pthread_setspecific(thread_end, &self);
}

static struct track *vfork_child_track(void)
{
    if (self.vfork_child && self.vfork_child->identity.pid != getpid())
        track_release(self.vfork_child);
    return self.vfork_child ? self.vfork_child : (self.vfork_child = track_new());
}

struct track *track_current(void)
{
    if (!self.cpu)
        track_meet_thread();
    if (self.vforked && session_is_vfork_child())
        return vfork_child_track();
    self.vforked -= self.vforked > 0;
    if (self.vfork_child)
        track_release(self.vfork_child);
    if (!self.current)
        self.current = self.on_fiber || self.home ? fiber_track() : (self.home = track_new());
    return self.current;
}

static void clear_frames(struct track *track)
{
    for (struct frame *frame = PEEK(track->frames) + 1; PEEK(frame->id); frame++)
        POKE(frame->id, 0);
}

/* Forgets the session without touching its pool, which may be gone. */
static void detach(struct track *track)
{
    segment_use_stub(track, 0);
    clear_frames(track);
    track->chunk = NULL;
    track->epoch = EPOCH_FORKED;
    track->level = track->scopes = track->lost_calls = track->logged_depth = 0;
    track->other_stack_size = track->fired_since = 0;
    track->starved = false;
}

static void attach(struct track *track, struct session *session)
{
    struct pool_header *header = session->pool.header;
    bool resumed = track == self.home && self.epoch == session->epoch;
    track->identity = (struct fdr_thread){
        resumed ? self.serial : ++header->last_serial, session->image, session->pid, gettid(), {0}};
    track->sequence = track->chunk_count = resumed ? self.sequence : 0;
    if (track == self.vfork_child) {
        track->identity.pid = getpid();
        track->identity.image = session_new_image(session, session->image);
    } else if (track->is_fiber) {
        fiber_name(&track->identity);
    }
    track->exit_room = sizeof(struct fdr_function);
    track->chunk_total = session->pool.shape.chunk_count;
    track->until_sample = 0;
    track->lost_total = &header->lost_calls;
    track->epoch = session->epoch;
}

static void spin_lock(struct track *track)
{
    while (atomic_exchange(&track->busy, true))
        sched_yield();
}

void track_unlock(struct track *track)
{
    atomic_store_explicit(&track->busy, false, memory_order_release);
}

/* Whoever ends a session waits for busy tracks before it frees anything, and sees this one or has
 * already hidden the session from it. */
struct session *track_lock(struct track *track)
{
    spin_lock(track);
    struct session *session = atomic_load(&process.session);
    if (session && track->epoch == session->epoch)
        return session;
    if (track->level && track->level <= self.level) {
        track->chunk = NULL;
        shadow_pin(track);
    }
    detach(track);
    track->session = session;
    if (session)
        attach(track, session);
    return session;
}

static void make_free(struct track *track)
{
    detach(track);
    track->session = NULL;
    shadow_unpin(track, 1);
    if (track->capacity > LARGE_STACK) {
        size_t page = (size_t)getpagesize();
        madvise((char *)PEEK(track->frames) + page, track->capacity * sizeof(struct frame) - page,
                MADV_DONTNEED);
    }
    fiber_forget(track);
    track->runner = NULL;
    track->tenancy++;
    track_unlock(track);
    track->state = TRACK_FREE;
    free_tracks++;
}

void track_release(struct track *track)
{
    spin_lock(track);
    const struct session *session = atomic_load(&process.session);
    if (session && track->epoch == session->epoch && track->epoch == PEEK(*process.epoch)) {
        /* Its losses are counted already, and a note of them would evict calls of others. */
        bool has_only_losses = track->starved && !track->logged_depth;
        /* A vfork child that went on to exec ends like any process that did. */
        if (track != self.vfork_child && !has_only_losses) {
            shadow_settle(track);
            shadow_abandon(track, 0);
        }
        shadow_unpin(track, 1);
        track->is_fiber |= track == self.vfork_child; /* This thread's name is not its name. */
        segment_pause(track, true);
        if (track == self.home) {
            self.epoch = track->epoch;
            self.serial = track->identity.serial;
            self.sequence = track->sequence;
        }
    }
    make_free(track);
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
        track_release(self.vfork_child);
    if (self.current)
        track_release(self.current);
    if (self.home && self.home->runner == &self &&
        (self.home->state == TRACK_RUNNING || fiber_take(self.home)))
        track_release(self.home);
    if (self.idle_fiber)
        track_release(self.idle_fiber);
    self.home = self.idle_fiber = NULL;
    self.on_fiber = false;
    return 0;
}

static void end_thread(void *unused)
{
    own_work(release_all, unused);
    if (gettid() == getpid())
        service_main_thread_ended();
}

void tracks_start(void)
{
    /* Early, because only glibc's first 32 keys are set without malloc(). */
    has_thread_end = !pthread_key_create(&thread_end, end_thread);
    if (gettid() == getpid()) {
        main_thread = pthread_self();
        track_meet_thread();
    }
}

void tracks_for_each_open_id(void (*visit)(uint32_t id))
{
    FOR_EACH_TRACK(track) {
        uint32_t id;
        for (const struct frame *frame = atomic_load(&track->frames) + 1; (id = frame_id(frame));
             frame++)
            visit(id);
    }
}

static void refresh_name(struct track *track)
{
    char path[64], name[THREAD_NAME_SIZE] = {0};
    int32_t tid = track->identity.tid;
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, name, sizeof name);
    close(fd);
    /* A busy track is about to read its own name. */
    if (size <= 0 || atomic_exchange(&track->busy, true))
        return;
    name[size - 1] = '\0';
    const struct session *session = atomic_load(&process.session);
    if (session && track->epoch == session->epoch && track->identity.tid == tid) {
        memcpy(track->identity.name, name, sizeof name);
        memcpy(track->segment->thread.name, name, sizeof name);
    }
    track_unlock(track);
}

void tracks_refresh_names(void)
{
    FOR_EACH_TRACK(track)
        if (track->epoch == PEEK(*process.epoch) && !track->is_fiber)
            refresh_name(track);
}

void tracks_forget_all(void)
{
    FOR_EACH_TRACK(track) {
        track->session = NULL;
        for (struct pin *pin = track->pins; pin < track->pins + TRACK_PINS; pin++)
            *pin = (struct pin){0};
        if (track->state != TRACK_FREE)
            make_free(track);
        track_unlock(track);
    }
    self.current = self.home = self.vfork_child = self.idle_fiber = NULL;
    self.vforked = false;
    track_meet_thread();
}
