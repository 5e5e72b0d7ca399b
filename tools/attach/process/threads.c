#include "tools/attach/process/threads.h"

#include "fdr/base/clock.h"
#include "tools/attach/process/target.h"
#include "tools/base/array.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

/* A thread stops only once it runs: not while it waits for the disk, or for a vfork child. */
#define FIRST_PATIENCE_NS (25 * NS_PER_MS)
#define LAST_PATIENCE_NS (10 * NS_PER_SECOND)

static sigset_t child_signal;
static struct crowd *held_crowd;

static void release_held_crowd(void)
{
    if (held_crowd)
        crowd_release(held_crowd);
}

void threads_prepare(void)
{
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    atexit(release_held_crowd);
}

bool thread_get_registers(const struct thread *thread, registers *now)
{
    return register_set(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, now, sizeof *now) ==
           sizeof *now;
}

bool thread_set_registers(const struct thread *thread, const registers *now)
{
    return register_set(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, (void *)now, sizeof *now);
}

static bool sleep_until_news(uint64_t deadline_ns)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct timespec left = timespec_of(deadline_ns - now);
    if (now < deadline_ns)
        sigtimedwait(&child_signal, NULL, &left);
    return now < deadline_ns;
}

int thread_next_status(struct thread *thread, uint64_t deadline_ns)
{
    int status = 0;
    pid_t found;
    while (!(found = waitpid(thread->tid, &status, __WALL | WNOHANG)))
        if (!deadline_ns || !sleep_until_news(deadline_ns))
            return -1;
    if (found < 0 || !WIFSTOPPED(status))
        thread->state = THREAD_GONE;
    return status;
}

static bool is_event_stop(int status)
{
    return status >> 16 == PTRACE_EVENT_STOP;
}

/* Any stop uses an interrupt up, so there is a new one each time. */
static void go_to_event_stop(struct thread *thread, int signal)
{
    thread->state = THREAD_RUNNING;
    ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
    ptrace(PTRACE_CONT, thread->tid, NULL, (void *)(intptr_t)signal);
}

/* A signal that comes first is delivered, and the thread then stops in its handler. */
static void take_status(struct thread *thread, int status)
{
    if (status < 0 || thread->state == THREAD_GONE)
        return;
    if (is_event_stop(status)) {
        thread->state = THREAD_HELD;
        thread->is_job_stopped = WSTOPSIG(status) != SIGTRAP;
    } else {
        go_to_event_stop(thread, status >> 16 || WSTOPSIG(status) & 0x80 ? 0 : WSTOPSIG(status));
    }
}

static bool wait_until_held(struct thread *thread, uint64_t patience_ns)
{
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + patience_ns;
    for (int status; thread->state == THREAD_RUNNING;) {
        if ((status = thread_next_status(thread, deadline)) < 0)
            break;
        take_status(thread, status);
    }
    return thread->state == THREAD_HELD;
}

bool thread_settle(struct thread *thread, int signal)
{
    go_to_event_stop(thread, signal);
    return wait_until_held(thread, LAST_PATIENCE_NS);
}

static void interrupt(struct thread *thread)
{
    thread->state = THREAD_GONE;
    if (!ptrace(PTRACE_SEIZE, thread->tid, NULL, (void *)PTRACE_O_TRACESYSGOOD)) {
        thread->state = THREAD_RUNNING;
        ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
        return;
    }
    int error = errno;
    struct bytes status = process_file(thread->tid, "status");
    long tracer = strtol(process_field(status, "TracerPid"), NULL, 10);
    if (error == ESRCH || strchr("ZX", *process_field(status, "State")))
        return;
    if (tracer)
        target_refuse("process %ld traces it already; end that debugger or tracer first", tracer);
    target_refuse("ptrace fails: %s; allow it for luge, or start the program under `luge record`",
                  strerror(error));
}

void thread_note_stop(struct thread *thread)
{
    if (!thread_get_registers(thread, &thread->saved))
        thread->state = THREAD_GONE;
    else if (wait_restart(&thread->wait, thread->tid, &thread->saved))
        thread_set_registers(thread, &thread->saved);
}

bool thread_hold(struct thread *thread)
{
    if (!wait_look(&thread->wait, thread->tid))
        return false;
    interrupt(thread);
    if (wait_until_held(thread, LAST_PATIENCE_NS))
        thread_note_stop(thread);
    return thread->state == THREAD_HELD;
}

void thread_release(struct thread *thread)
{
    if (thread->state != THREAD_HELD)
        return;
    if (wait_resume(&thread->wait, thread->tid, &thread->saved))
        thread_set_registers(thread, &thread->saved);
    thread->state = THREAD_FREE;
    /* It has been killed, perhaps by another thread's exec, which waits until we have seen that. */
    if (ptrace(PTRACE_DETACH, thread->tid, NULL, NULL))
        thread_next_status(thread, clock_ns(CLOCK_MONOTONIC) + FIRST_PATIENCE_NS);
}

void threads_hurry(bool hurries)
{
    static int depth;
    bool is_urgent = (depth += hurries ? 1 : -1) > 0;
    sched_setscheduler(0, is_urgent ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){is_urgent});
}

/* Adds the threads that the crowd lacks, the main one last. False if one may not be stopped now. */
static bool add_new_threads(struct crowd *crowd, pid_t except)
{
    size_t count, known = crowd->count;
    pid_t *tids = process_threads(target.pid, &count);
    bool may_stop = true;
    while (may_stop && count--) {
        size_t same = 0;
        while (same < known && crowd->threads[same].tid != tids[count])
            same++;
        if (same < known || tids[count] == except)
            continue;
        struct thread *thread = &ARRAY_ADD(crowd->threads, crowd->count);
        *thread = (struct thread){.tid = tids[count]};
        may_stop = wait_look(&thread->wait, thread->tid);
    }
    free(tids);
    return may_stop;
}

static bool wait_for_crowd(struct crowd *crowd, uint64_t patience_ns, bool releases)
{
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + patience_ns;
    for (;;) {
        bool some_run = false;
        for (struct thread *each = crowd->threads; each < crowd->threads + crowd->count; each++) {
            if (each->state != THREAD_RUNNING)
                continue;
            take_status(each, thread_next_status(each, 0));
            if (each->state == THREAD_HELD)
                thread_note_stop(each);
            if (releases)
                thread_release(each);
            some_run |= each->state == THREAD_RUNNING;
        }
        if (!some_run || !sleep_until_news(deadline))
            return !some_run;
    }
}

bool crowd_hold(struct crowd *crowd, pid_t except)
{
    static uint64_t patience_ns = FIRST_PATIENCE_NS;
    *crowd = (struct crowd){0};
    held_crowd = crowd;
    threads_hurry(true);
    for (size_t known = 0; add_new_threads(crowd, except);) {
        if (known == crowd->count)
            return true;
        while (known < crowd->count)
            interrupt(&crowd->threads[known++]);
        if (!wait_for_crowd(crowd, patience_ns, false)) {
            patience_ns = MIN(2 * patience_ns, NS_PER_SECOND);
            break;
        }
    }
    crowd_release(crowd);
    return false;
}

/* The main thread is held the shortest: while it is traced, even signals that the process ignores
 * wake its threads. */
void crowd_release(struct crowd *crowd)
{
    if (held_crowd != crowd)
        return;
    held_crowd = NULL;
    for (size_t i = crowd->count; i--;)
        thread_release(&crowd->threads[i]);
    threads_hurry(false);
    wait_for_crowd(crowd, LAST_PATIENCE_NS, true);
    free(crowd->threads);
    *crowd = (struct crowd){0};
}
