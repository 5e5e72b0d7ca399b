#include "tools/attach/seccomp.h"

#include "tools/attach/process/target.h"
#include "tools/attach/process/threads.h"
#include "tools/base/array.h"
#include "tools/record/recording.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ASKS_SUPERVISOR 0x7fc00000U /* Linux 5.0's SECCOMP_RET_USER_NOTIF */
#define MEND "allow that call, or start it under `luge record` before it sets the filter"

/* X(name) for what the loader, the C library and libluge call for us. The first kind fail
 * harmlessly when all their arguments are -1. */
/* clang-format off */
#define HARMLESS(X) \
    X(brk) X(clock_getres) X(clock_gettime) X(clock_nanosleep) X(clone3) X(close) X(faccessat) \
    X(fcntl) X(flock) X(fstat) X(futex) X(getcwd) X(getpid) X(getppid) X(getrandom) X(getrusage) \
    X(gettid) X(lseek) X(madvise) X(membarrier) X(memfd_create) X(mmap) X(mprotect) X(mremap) \
    X(munmap) X(newfstatat) X(openat) X(ppoll) X(prctl) X(pread64) X(prlimit64) X(read) \
    X(readlinkat) X(recvmsg) X(rseq) X(rt_sigaction) X(rt_sigprocmask) X(sched_getaffinity) \
    X(sched_yield) X(set_robust_list) X(sigaltstack) X(socketpair) X(sysinfo) X(tgkill) X(write)
/* clang-format on */
#ifdef SYS_poll
#define OLD_HARMLESS(X) X(access) X(poll) X(readlink)
#else
#define OLD_HARMLESS(X)
#endif
#define OTHERS(X) X(clone) X(exit) X(kill) X(restart_syscall) X(rt_sigreturn)

static const struct needed_call {
    const char *name;
    uint32_t number;
    bool is_harmless;
} needed[] = {
#define HARMLESS_ROW(name) {#name, SYS_##name, true},
#define OTHER_ROW(name) {#name, SYS_##name, false},
    HARMLESS(HARMLESS_ROW) OLD_HARMLESS(HARMLESS_ROW) OTHERS(OTHER_ROW)
        HARMLESS_ROW(process_vm_readv)};

/* The last reads values, which `luge on` may ask for later. */
static size_t needed_count(void)
{
    const struct options *options = &recording.options;
    return sizeof needed / sizeof *needed -
           !(options->args.count || options->libcalls || options->control);
}

/* What a filter's accumulator holds at an instruction, over all the ways there. */
struct value {
    enum { UNREACHED, KNOWN, UNKNOWN } kind;
    uint32_t number;
};

static void reach(struct value *place, struct value value)
{
    bool agrees = place->kind == KNOWN && value.kind == KNOWN && place->number == value.number;
    *place = place->kind == UNREACHED || agrees ? value : (struct value){UNKNOWN, 0};
}

static struct value after(const struct sock_filter *step, struct value value, uint32_t number)
{
    uint32_t arch = attach_arch.machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k == offsetof(struct seccomp_data, nr))
        return (struct value){KNOWN, number};
    if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k == offsetof(struct seccomp_data, arch))
        return (struct value){KNOWN, arch};
    if (step->code == (BPF_ALU | BPF_AND | BPF_K))
        return (struct value){value.kind, value.number & step->k};
    return (struct value){UNKNOWN, 0};
}

static bool is_true(const struct sock_filter *step, uint32_t number)
{
    return BPF_OP(step->code) == BPF_JEQ   ? number == step->k
           : BPF_OP(step->code) == BPF_JGT ? number > step->k
           : BPF_OP(step->code) == BPF_JGE ? number >= step->k
                                           : number & step->k;
}

static bool punishes(const struct sock_filter *step)
{
    uint32_t action = step->k & SECCOMP_RET_ACTION_FULL;
    return BPF_RVAL(step->code) != BPF_K ||
           !(action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
             action == SECCOMP_RET_ERRNO || action == ASKS_SUPERVISOR ||
             action == SECCOMP_RET_TRACE);
}

/* With any arguments. The kernel has checked that jumps go forward, and stay within the filter. */
static bool may_punish(const struct sock_filter *filter, size_t count, uint32_t number)
{
    struct value *values = array_new(count, sizeof *values);
    bool found = false;
    values->kind = KNOWN;
    for (size_t i = 0; i < count; i++) {
        const struct sock_filter *step = &filter[i];
        struct value value = values[i], *next = &values[i + 1];
        if (value.kind == UNREACHED)
            continue;
        if (BPF_CLASS(step->code) == BPF_RET) {
            found |= punishes(step);
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            reach(next, after(step, value, number));
        } else if (BPF_OP(step->code) == BPF_JA) {
            reach(next + step->k, value);
        } else if (value.kind == KNOWN && BPF_SRC(step->code) == BPF_K) {
            reach(next + (is_true(step, value.number) ? step->jt : step->jf), value);
        } else {
            reach(next + step->jt, value);
            reach(next + step->jf, value);
        }
    }
    free(values);
    return found;
}

/* False if the kernel does not show them to us. */
static bool check_filters(pid_t tid)
{
    static struct sock_filter filter[BPF_MAXINSNS];
    struct thread thread = {.tid = tid};
    const char *punished = NULL;
    if (!thread_hold(&thread))
        return thread.state == THREAD_GONE;
    long count;
    for (uintptr_t index = 0;
         (count = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (void *)index, filter)) > 0; index++)
        for (size_t i = 0; !punished && i < needed_count(); i++)
            punished = may_punish(filter, (size_t)count, needed[i].number) ? needed[i].name : NULL;
    bool has_all = errno == ENOENT;
    thread_release(&thread);
    if (punished)
        target_refuse("its seccomp filter would kill it for Luge's %s(); " MEND, punished);
    return has_all;
}

static long filter_count(pid_t tid)
{
    return strtol(process_field(process_file(tid, "status"), "Seccomp_filters"), NULL, 10);
}

static bool is_in_our_container(void)
{
    char ours[64] = "", its[64] = "";
    struct text path = {0};
    text_format(&path, "/proc/%d/ns/mnt", target.tid);
    bool is_same = readlink("/proc/self/ns/mnt", ours, sizeof ours - 1) > 0 &&
                   readlink(text_string(&path), its, sizeof its - 1) > 0 && !strcmp(ours, its);
    text_free(&path);
    return is_same;
}

/* A child of ours takes the risk. */
static bool own_filters_spare_us(void)
{
    int status = -1;
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        for (size_t i = 0; i < needed_count(); i++)
            if (needed[i].is_harmless)
                syscall(needed[i].number, -1L, -1L, -1L, -1L, -1L, -1L);
        _exit(0);
    }
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static void check_thread(pid_t tid)
{
    long mode = strtol(process_field(process_file(tid, "status"), "Seccomp"), NULL, 10);
    if (mode == SECCOMP_MODE_STRICT)
        target_refuse("it is in seccomp's strict mode, and would be killed; lift that");
    long count = filter_count(tid);
    /* The kernel shows no filter to a process that has one, as in a container. As many filters as
     * ours are then taken to be the container's. */
    if (!mode ||
        (count && count == filter_count(getpid()) && is_in_our_container() ? own_filters_spare_us()
                                                                           : check_filters(tid)))
        return;
    target_refuse("it has a seccomp filter, which might kill it and which luge cannot read; run "
                  "luge as root on the host");
}

void seccomp_check(void)
{
    size_t count;
    pid_t *tids = process_threads(target.pid, &count);
    for (size_t i = 0; i < count; i++)
        check_thread(tids[i]);
    free(tids);
}
