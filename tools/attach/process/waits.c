#include "tools/attach/process/waits.h"

#include "fdr/base/clock.h"
#include "tools/attach/process/target.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NEVER_IN_ALLOCATOR = 1, /* The others count as idle only while they block. */
    REPEATABLE = 2,         /* EINTR means that it has done nothing. */
    ENDED_BY_HANDLER = 4,   /* Even with SA_RESTART. */
    SENDS = 8,
    TIMEOUT_IN_MS = 16, /* Otherwise a timeout is a pointer to a timespec. */
    WAITS = NEVER_IN_ALLOCATOR | REPEATABLE,
    POLLS = WAITS | ENDED_BY_HANDLER,
};

static const struct kind {
    long number;
    uint8_t flags;
    uint8_t timeout; /* The argument, if the kernel would not shorten it. */
} kinds[] = {
#ifdef SYS_poll
    {SYS_epoll_wait, POLLS | TIMEOUT_IN_MS, 3},
    {SYS_poll, POLLS, 0},
    {SYS_select, POLLS, 0},
    {SYS_pause, POLLS, 0},
#endif
    {SYS_epoll_pwait, POLLS | TIMEOUT_IN_MS, 3},
    {SYS_epoll_pwait2, POLLS, 3},
    {SYS_rt_sigtimedwait, POLLS, 2},
    {SYS_semtimedop, POLLS, 3},
    {SYS_io_getevents, POLLS, 4},
    {SYS_semop, POLLS, 0},
    {SYS_msgrcv, POLLS, 0},
    {SYS_ppoll, POLLS, 0},
    {SYS_pselect6, POLLS, 0},
    {SYS_rt_sigsuspend, POLLS, 0},
    {SYS_nanosleep, ENDED_BY_HANDLER, 0},
    {SYS_clock_nanosleep, ENDED_BY_HANDLER, 0},
    {SYS_restart_syscall, 0, 0},
    {SYS_futex, 0, 0},
    {SYS_io_uring_enter, WAITS, 0},
    {SYS_wait4, NEVER_IN_ALLOCATOR, 0},
    {SYS_waitid, NEVER_IN_ALLOCATOR, 0},
    {SYS_flock, NEVER_IN_ALLOCATOR, 0},
    {SYS_accept, WAITS, 0},
    {SYS_accept4, WAITS, 0},
    {SYS_connect, REPEATABLE, 0},
    {SYS_read, REPEATABLE, 0},
    {SYS_readv, REPEATABLE, 0},
    {SYS_recvfrom, WAITS, 0},
    {SYS_recvmsg, WAITS, 0},
    {SYS_recvmmsg, WAITS, 0},
    {SYS_write, REPEATABLE | SENDS, 0},
    {SYS_writev, REPEATABLE | SENDS, 0},
    {SYS_sendto, WAITS | SENDS, 0},
    {SYS_sendmsg, WAITS | SENDS, 0},
    {SYS_sendmmsg, WAITS | SENDS, 0},
    {SYS_sendfile, WAITS | SENDS, 0},
    {SYS_splice, WAITS, 0},
};

static const struct kind *kind_of(const struct system_call *call)
{
    static const struct kind other = {-1, 0, 0};
    for (size_t i = 0; call->state && i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].number == call->number)
            return &kinds[i];
    return &other;
}

static bool has_timeout(const struct system_call *call)
{
    const struct kind *kind = kind_of(call);
    uint64_t argument = call->arguments[kind->timeout];
    return kind->timeout && (kind->flags & TIMEOUT_IN_MS ? (int)argument > 0 : argument != 0);
}

/* When the thread last ran, on the scheduler's clock of its CPU; 0 if that is unknown. */
static uint64_t last_run_ns(struct bytes schedule)
{
    char *end;
    uint64_t ms = strtoull(process_field(schedule, "se.exec_start"), &end, 10);
    return *end == '.' ? ms * NS_PER_MS + strtoull(end + 1, NULL, 10) : 0;
}

static uint64_t sleeps_in(struct bytes schedule)
{
    return strtoull(process_field(schedule, "nr_voluntary_switches"), NULL, 10);
}

static size_t last_cpu(pid_t tid)
{
    enum { CPU_FIELD = 39 };
    return process_stat_field(process_file(tid, "stat"), CPU_FIELD);
}

/* That clock leaves out interrupts and stolen time, so each CPU has its own. We read it by running
 * there. What it has left out since `ns` makes the result late, and never early. */
static uint64_t monotonic_time_of(uint64_t ns, size_t cpu)
{
    static uint64_t offsets[CPU_SETSIZE];
    cpu_set_t allowed, one;
    if (cpu >= CPU_SETSIZE || !ns)
        return 0;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (!offsets[cpu] && !sched_getaffinity(0, sizeof allowed, &allowed) &&
        !sched_setaffinity(0, sizeof one, &one)) {
        clock_ns(CLOCK_THREAD_CPUTIME_ID); /* Brings our own figure up to date. */
        uint64_t own = last_run_ns(process_file(getpid(), "sched"));
        offsets[cpu] = clock_ns(CLOCK_MONOTONIC) - own;
        sched_setaffinity(0, sizeof allowed, &allowed);
    }
    return offsets[cpu] ? ns + offsets[cpu] : 0;
}

/* A signal makes such a call return the count so far, and so does a stop. */
static bool may_be_half_done(const struct system_call *call, pid_t tid)
{
    const uint64_t *arguments = call->arguments;
    if (call->number == SYS_recvfrom || call->number == SYS_recvmsg)
        return arguments[call->number == SYS_recvfrom ? 3 : 2] & MSG_WAITALL;
    bool has_size = call->number == SYS_write || call->number == SYS_sendto;
    if (!(kind_of(call)->flags & SENDS) || (has_size && arguments[2] <= PIPE_BUF))
        return false;
    struct text path = {0};
    struct stat file;
    text_format(&path, "/proc/%d/fd/%d", tid, (int)*arguments);
    bool is_file = !stat(text_string(&path), &file) && S_ISREG(file.st_mode);
    text_free(&path);
    return !is_file;
}

bool wait_look(struct wait *wait, pid_t tid)
{
    char *rest;
    const char *line = process_file(tid, "syscall").start;
    *wait = (struct wait){.before.number = strtol(line, &rest, 10)};
    if (rest == line || wait->before.number < 0)
        return true;
    wait->before.state = SYSTEM_CALL_RESTARTS;
    for (size_t i = 0; i < sizeof wait->before.arguments / sizeof(uint64_t); i++)
        wait->before.arguments[i] = strtoull(rest, &rest, 16);
    if (has_timeout(&wait->before)) {
        struct bytes schedule = process_file(tid, "sched");
        uint64_t ran = last_run_ns(schedule);
        wait->sleeps = sleeps_in(schedule);
        wait->since_ns = monotonic_time_of(ran, last_cpu(tid));
    }
    return !may_be_half_done(&wait->before, tid);
}

static bool is_as_before(const struct wait *wait)
{
    return wait->before.state && wait->before.number == wait->call.number &&
           !memcmp(wait->before.arguments, wait->call.arguments, sizeof wait->call.arguments);
}

/* Takes it from the call in which the thread was seen just before the stop. That one may have ended
 * since, and another begun that differs only in this argument. So it is not for reads and writes,
 * which a thread may well make on one socket after another. */
static bool recall_first_argument(struct wait *wait)
{
    wait->call.arguments[0] = wait->before.arguments[0];
    return is_as_before(wait) && (kind_of(&wait->call)->flags & ENDED_BY_HANDLER ||
                                  wait->call.number == SYS_io_uring_enter);
}

/* 0 if the timeout cannot be shortened. Its register is free to change only within a function of
 * the C library, and a new timespec needs a place that no signal frame can take first. */
static uint64_t timeout_ns(const struct system_call *call, const registers *now)
{
    const struct module *module = target_module_at(arch_pc(now));
    const struct kind *kind = kind_of(call);
    uint64_t argument = call->arguments[kind->timeout];
    struct timespec time;
    if (!has_timeout(call) || !module || module->kind != MODULE_LIBC)
        return 0;
    if (kind->flags & TIMEOUT_IN_MS)
        return (uint32_t)argument * NS_PER_MS;
    return !attach_arch.restarts_early && target_read(argument, &time, sizeof time) &&
                   time.tv_sec <= INT_MAX
               ? (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec
               : 0;
}

bool wait_restart(struct wait *wait, pid_t tid, registers *now)
{
    struct system_call *call = &wait->call;
    *call = arch_system_call(tid, now);
    if (call->state != SYSTEM_CALL_BROKEN || !(kind_of(call)->flags & REPEATABLE) ||
        (call->lacks_first_argument && !recall_first_argument(wait)) ||
        (call->may_follow_handler && !is_as_before(wait)))
        return false;
    uint64_t timeout = timeout_ns(call, now), start = clock_ns(CLOCK_MONOTONIC);
    /* The stop itself counts as one sleep. */
    if (timeout && wait->since_ns && is_as_before(wait) &&
        sleeps_in(process_file(tid, "sched")) <= wait->sleeps + 1)
        start = MIN(start, wait->since_ns);
    wait->deadline_ns = timeout ? start + timeout : 0;
    arch_restart(now, call);
    call->state = SYSTEM_CALL_RESTARTS;
    return wait->is_restarted_by_us = true;
}

static bool handler_is_due(pid_t tid)
{
    uint64_t blocked = UINT64_MAX;
    ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof blocked, &blocked);
    struct bytes status = process_file(tid, "status");
    uint64_t pending = strtoull(process_field(status, "SigPnd"), NULL, 16);
    /* Of several threads, another may take the process's signals. */
    if (strtol(process_field(status, "Threads"), NULL, 10) == 1)
        pending |= strtoull(process_field(status, "ShdPnd"), NULL, 16);
    return pending & ~blocked & strtoull(process_field(status, "SigCgt"), NULL, 16);
}

bool wait_resume(struct wait *wait, pid_t tid, registers *now)
{
    struct system_call *call = &wait->call;
    const struct kind *kind = kind_of(call);
    if (call->state == SYSTEM_CALL_RESTARTS && attach_arch.restarts_early &&
        kind->flags & ENDED_BY_HANDLER && handler_is_due(tid)) {
        arch_break(now);
        return true;
    }
    if (!wait->deadline_ns)
        return false;
    uint64_t left = wait->deadline_ns - MIN(clock_ns(CLOCK_MONOTONIC), wait->deadline_ns);
    uint64_t *argument = &call->arguments[kind->timeout];
    struct timespec time = timespec_of(left);
    if (kind->flags & TIMEOUT_IN_MS)
        *argument = howmany(left, NS_PER_MS);
    else if (ptrace(PTRACE_POKEDATA, tid,
                    (void *)(*argument = arch_sp(now) - attach_arch.red_zone - sizeof time),
                    (void *)time.tv_sec) ||
             ptrace(PTRACE_POKEDATA, tid, (void *)(*argument + sizeof time.tv_sec),
                    (void *)time.tv_nsec))
        return false;
    arch_restart(now, call);
    return true;
}

bool wait_is_idle(const struct wait *wait)
{
    const struct system_call *call = &wait->call;
    const struct kind *kind = kind_of(call);
    /* Locks wait with FUTEX_WAIT; conditions, semaphores and joins with this. */
    if (kind->number == SYS_futex &&
        ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
        return false;
    return kind->flags & NEVER_IN_ALLOCATOR ||
           (kind->number >= 0 && call->state == SYSTEM_CALL_RESTARTS);
}
