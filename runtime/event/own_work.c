/* Built with general registers only. It calls the kernel through syscall(), which is assembly: the
 * usual wrappers may be a sanitizer's or the program's. */
#include "runtime/event/own_work.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/track.h"
#include "runtime/os/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GUARD_SIZE = 64 << 10, SPARE_STACKS = 64 };
enum { STACK_NEEDED = 160 };

/* One for each CPU, as far as they go. */
static struct {
    _Alignas(64) char *_Atomic stack;
} spares[SPARE_STACKS];

struct call {
    int (*work)(void *);
    void *argument;
    int result;
};

static void run(void *pointer)
{
    struct call *call = pointer;
    sanitizers_look_away();
    call->result = call->work(call->argument);
    sanitizers_look_again();
}

static char *new_stack(void)
{
    long stack = syscall(SYS_mmap, NULL, (size_t)OWN_STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0L);
    if (stack == -1)
        return NULL;
    syscall(SYS_mprotect, stack, (size_t)GUARD_SIZE, PROT_NONE);
    return (char *)stack;
}

static void run_on_own_stack(struct call *call)
{
    char *_Atomic *spare = &spares[self.cpu ? *self.cpu % SPARE_STACKS : 0].stack;
    char *stack = atomic_exchange(spare, NULL);
    if (!stack)
        stack = new_stack();
    arch_call_on_stack(run, call, stack ? stack + OWN_STACK_SIZE : NULL);
    if ((stack = atomic_exchange(spare, stack)))
        syscall(SYS_munmap, stack, (size_t)OWN_STACK_SIZE);
}

/* A stack overflow has to come before signals are blocked, or the program's handler would miss it.
 */
__attribute__((noinline)) static void probe_stack(void)
{
    volatile char needed[STACK_NEEDED];
    needed[0] = 0;
    (void)needed[0];
}

int own_work(int (*work)(void *), void *argument)
{
    if (self.muted)
        return work(argument);
    /* Blocking these two would turn a seccomp filter's or a debugger's trap into death. */
    static const uint64_t blocked = ~(1ULL << (SIGSYS - 1) | 1ULL << (SIGTRAP - 1));
    static const uint64_t cancel_signal = 1ULL << (__SIGRTMIN - 1);
    uint64_t before;
    struct call call = {work, argument, 0};
    int error = errno;
    int cancel_state, cancel_type;
    probe_stack();
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    self.muted = true;
    if (self.current)
        track_forbid_lean(self.current);
    self.early_ticks = 0;
    self.track = &no_track;
    /* The C library may be patched, so as little as possible of it runs outside of the muting. */
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &cancel_type);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* glibc's cancellation points wait for the signal of a cancellation that is under way. */
    if (cancel_type == PTHREAD_CANCEL_ASYNCHRONOUS)
        syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &cancel_signal, NULL, sizeof cancel_signal);
    run_on_own_stack(&call);
    pthread_setcancelstate(cancel_state, NULL);
    self.muted = false;
    track_show_current();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    errno = error;
    /* Last, as an asynchronous cancellation that came meanwhile unwinds from here. */
    if (cancel_type == PTHREAD_CANCEL_ASYNCHRONOUS)
        pthread_setcanceltype(cancel_type, NULL);
    return call.result;
}
