/* What a CPU port supplies to `luge attach`. Every thread here is stopped under ptrace. */
#ifndef TOOLS_ATTACH_ARCH_H
#define TOOLS_ATTACH_ARCH_H

#include "tools/base/text.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>

typedef struct user_regs_struct registers;

enum { CALL_ARGUMENTS = 4, DWARF_REGISTERS_MAX = 32 };

struct system_call {
    enum {
        SYSTEM_CALL_NONE,
        SYSTEM_CALL_DONE,
        SYSTEM_CALL_RESTARTS, /* By itself, when the thread goes on. */
        SYSTEM_CALL_BROKEN,   /* It is about to fail with EINTR. */
    } state;
    long number;
    uint64_t arguments[6];
    bool may_follow_handler; /* The EINTR may be due to a signal whose handler has just returned. */
    bool lacks_first_argument;
};

/* The floating-point and vector registers. */
struct vectors {
    int set;
    struct text bytes;
};

struct remote_call {
    uint64_t trampoline, frame;
    uint64_t errno_location, function;
    uint64_t arguments[CALL_ARGUMENTS];
};

struct attach_arch {
    uint16_t machine;
    uint8_t system_call_size; /* Of the instruction. */
    uint8_t red_zone;
    uint8_t dwarf_stack_pointer;
    /* The kernel decides how to restart a system call before the stop, where we cannot see it. */
    bool restarts_early;
};

extern const struct attach_arch attach_arch;

/* Makes a remote_call, keeping errno. Then it calls getpid with the result as its argument, which
 * is where `luge` takes over again; and if that has died, it goes on to rt_sigreturn. */
extern const uint8_t arch_trampoline[], arch_trampoline_end[];

/* The size that was read or written; 0 on failure. */
static inline size_t register_set(enum __ptrace_request request, pid_t tid, int set, void *bytes,
                                  size_t size)
{
    struct iovec part = {bytes, size};
    return ptrace(request, tid, (void *)(intptr_t)set, &part) ? 0 : part.iov_len;
}

uint64_t arch_pc(const registers *now);
uint64_t arch_sp(const registers *now);
uint64_t arch_thread_pointer(pid_t tid, const registers *now);
bool arch_has_shadow_stack(pid_t tid);

/* In DWARF's order. Returns how many. */
unsigned arch_dwarf_registers(const registers *now, uint64_t values[DWARF_REGISTERS_MAX]);

/* The call that the stop has interrupted, or has come just after. */
struct system_call arch_system_call(pid_t tid, const registers *now);

/* Has the thread make that call again, with the arguments that it has now. */
void arch_restart(registers *now, const struct system_call *call);

/* Has a call that would restart fail with EINTR. Needed only with `restarts_early`. */
void arch_break(registers *now);

bool arch_save_vectors(pid_t tid, struct vectors *vectors);

/* Appends what rt_sigreturn needs at `address`, a multiple of 64, to give a thread this state.
 * False if the state has no such form. */
bool arch_signal_frame(struct text *frame, uint64_t address, const registers *saved,
                       const struct vectors *vectors, uint64_t signal_mask);

void arch_prepare_call(registers *now, const struct remote_call *call);

#endif
