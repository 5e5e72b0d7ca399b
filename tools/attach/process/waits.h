/* Keeps a stop from showing in the system call that it interrupts. The kernel restarts most calls
 * with the time that is left. epoll_wait() and its kin it ends with EINTR, so those are ours. */
#ifndef TOOLS_ATTACH_WAITS_H
#define TOOLS_ATTACH_WAITS_H

#include "tools/attach/arch/arch.h"

struct wait {
    /* From before the stop. */
    struct system_call before;
    uint64_t since_ns, sleeps; /* When it fell asleep, or 0; and how often it had. */
    /* From the stop. */
    struct system_call call;
    bool is_restarted_by_us;
    uint64_t deadline_ns; /* 0 unless we have restarted a call whose timeout we can shorten. */
};

/* Looks at a thread that is about to be stopped. False if a stop now would cut a transfer short. */
bool wait_look(struct wait *wait, pid_t tid);

/* Just after the stop. True if it has changed the registers. */
bool wait_restart(struct wait *wait, pid_t tid, registers *now);

/* Just before the thread goes on. True likewise. */
bool wait_resume(struct wait *wait, pid_t tid, registers *now);

/* Whether the thread is in or just after a call that the C library and allocators never make while
 * they hold a lock that we could need. */
bool wait_is_idle(const struct wait *wait);

#endif
