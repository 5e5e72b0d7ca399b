/* Stops the target's threads with ptrace, and lets them go on as if nothing had happened. */
#ifndef TOOLS_ATTACH_THREADS_H
#define TOOLS_ATTACH_THREADS_H

#include "tools/attach/process/waits.h"

struct thread {
    pid_t tid;
    enum { THREAD_FREE, THREAD_RUNNING, THREAD_HELD, THREAD_GONE } state;
    bool is_job_stopped; /* By SIGSTOP or its kin. */
    registers saved;     /* What it goes on with. */
    struct wait wait;
};

/* Once, before the rest. */
void threads_prepare(void);

/* False if it has gone, is in the middle of a transfer, or does not stop soon. */
bool thread_hold(struct thread *thread);
void thread_release(struct thread *thread);

/* The next wait status of a thread that is running under ptrace; -1 at the deadline. */
int thread_next_status(struct thread *thread, uint64_t deadline_ns);

/* Takes a thread that is stopped in any way, such as at a system call, to the kind of stop in which
 * its registers may be replaced. False if it has gone. */
bool thread_settle(struct thread *thread, int signal);

/* Saves the registers of a thread that has just been held, and has its system call go on later.
 * That makes it fit to run even if we are killed. */
void thread_note_stop(struct thread *thread);

bool thread_get_registers(const struct thread *thread, registers *now);
bool thread_set_registers(const struct thread *thread, const registers *now);

/* Between a true and its false, nothing takes our CPU while threads wait for us. It takes
 * privilege, and does nothing without. */
void threads_hurry(bool hurries);

struct crowd {
    struct thread *threads;
    size_t count;
};

/* Holds every thread but one, of which some may be THREAD_GONE. False, with none held, if it cannot
 * just now. */
bool crowd_hold(struct crowd *crowd, pid_t except);
void crowd_release(struct crowd *crowd);

#endif
