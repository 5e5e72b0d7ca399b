#include "tools/attach/arch/arch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define SVC 0xd4000001U
#define MOVE_REGISTER 0x2a0003e0U
#define MOVE_REGISTER_MASK 0x7fe0ffe0U
#define MOVE_NUMBER 0x52800000U
#define MOVE_NUMBER_MASK 0x7f800000U

enum { GUARDED_STACK_SET = 0x410, BRANCH_TYPE = 3 << 10, MOVES_MAX = 12, ZERO_REGISTER = 31 };
enum { SVE_MOST = 16 << 10, SVE_IS_LIVE = 1, FRAME_SEARCH_WORDS = 2048 };

/* The head of the SVE register set. The registers follow as they do in a signal frame. */
struct sve_head {
    uint32_t size, max_size;
    uint16_t vector_size, max_vector_size, flags, unused;
};

const struct attach_arch attach_arch = {.machine = EM_AARCH64,
                                        .system_call_size = 4,
                                        .dwarf_stack_pointer = 31,
                                        .restarts_early = true};

uint64_t arch_pc(const registers *now)
{
    return now->pc;
}

uint64_t arch_sp(const registers *now)
{
    return now->sp;
}

uint64_t arch_thread_pointer(pid_t tid, const registers *now)
{
    (void)now;
    uint64_t pointer = 0;
    register_set(PTRACE_GETREGSET, tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

bool arch_has_shadow_stack(pid_t tid)
{
    uint64_t state[3] = {0};
    return register_set(PTRACE_GETREGSET, tid, GUARDED_STACK_SET, state, sizeof state) &&
           *state & 1;
}

unsigned arch_dwarf_registers(const registers *now, uint64_t values[DWARF_REGISTERS_MAX])
{
    memcpy(values, now->regs, sizeof now->regs);
    values[attach_arch.dwarf_stack_pointer] = now->sp;
    return DWARF_REGISTERS_MAX;
}

static uint32_t instruction_at(pid_t tid, uint64_t address)
{
    uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, (void *)(address & ~7UL), NULL);
    return (uint32_t)(word >> address % 8 * 8);
}

/* The C library's wrappers keep the argument in another register, and move it to x0 among the last
 * few instructions, all of which are moves. From glibc 2.41 on, most do not. */
static bool find_first_argument(pid_t tid, const registers *now, uint64_t *argument)
{
    uint32_t overwritten = 1;
    for (uint64_t back = 2; back < MOVES_MAX; back++) {
        uint32_t instruction = instruction_at(tid, now->pc - back * sizeof instruction);
        uint32_t to = instruction % 32, from = (instruction >> 16) % 32;
        bool moves_register = (instruction & MOVE_REGISTER_MASK) == MOVE_REGISTER;
        if (!moves_register && (instruction & MOVE_NUMBER_MASK) != MOVE_NUMBER)
            return false;
        overwritten |= 1U << to;
        if (to)
            continue;
        if (!moves_register || from == ZERO_REGISTER || overwritten >> from & 1)
            return false;
        *argument = instruction >> 31 ? now->regs[from] : (uint32_t)now->regs[from];
        return true;
    }
    return false;
}

/* /proc shows the kernel's copy while the thread counts as being in a call. Newer kernels replace
 * that copy with x0 as we make it count so. */
static bool ask_for_first_argument(pid_t tid, const registers *now, uint64_t *argument)
{
    char line[256], *end = line;
    int number = (int)now->regs[8], none = -1;
    snprintf(line, sizeof line, "/proc/%d/syscall", tid);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    register_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    bool is_read = fgets(line, sizeof line, file) && strtol(line, &end, 10) == number;
    register_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &none, sizeof none);
    fclose(file);
    *argument = strtoull(end, NULL, 16);
    return is_read && *argument != now->regs[0];
}

/* A signal frame has sp and pc side by side, and is left below the stack pointer. */
static bool had_signal_here(pid_t tid, const registers *now)
{
    static uint64_t words[FRAME_SEARCH_WORDS];
    const uint64_t place[] = {now->sp, now->pc};
    return process_vm_readv(tid, &(struct iovec){words, sizeof words}, 1,
                            &(struct iovec){(void *)(now->sp - sizeof words), sizeof words}, 1,
                            0) > 0 &&
           memmem(words, sizeof words, place, sizeof place);
}

struct system_call arch_system_call(pid_t tid, const registers *now)
{
    struct system_call call = {.number = (int)now->regs[8]};
    memcpy(call.arguments, now->regs, sizeof call.arguments);
    if (instruction_at(tid, now->pc) == SVC)
        call.state = SYSTEM_CALL_RESTARTS;
    else if (instruction_at(tid, now->pc - sizeof(uint32_t)) == SVC)
        call.state = -now->regs[0] == EINTR ? SYSTEM_CALL_BROKEN : SYSTEM_CALL_DONE;
    /* The result has replaced it in x0. */
    call.lacks_first_argument = call.state == SYSTEM_CALL_BROKEN &&
                                !find_first_argument(tid, now, call.arguments) &&
                                !ask_for_first_argument(tid, now, call.arguments);
    call.may_follow_handler = call.state == SYSTEM_CALL_BROKEN && had_signal_here(tid, now);
    return call;
}

void arch_restart(registers *now, const struct system_call *call)
{
    now->pc -= call->state == SYSTEM_CALL_BROKEN ? sizeof(uint32_t) : 0;
    memcpy(now->regs, call->arguments, sizeof call->arguments);
}

void arch_break(registers *now)
{
    now->pc += sizeof(uint32_t);
    now->regs[0] = (uint64_t)-EINTR;
}

bool arch_save_vectors(pid_t tid, struct vectors *vectors)
{
    void *bytes = text_room(&vectors->bytes, SVE_MOST);
    const struct sve_head *head = bytes;
    vectors->set = NT_ARM_SVE;
    vectors->bytes.size = register_set(PTRACE_GETREGSET, tid, NT_ARM_SVE, bytes, SVE_MOST);
    if (vectors->bytes.size && head->flags & SVE_IS_LIVE)
        return true;
    vectors->set = NT_PRFPREG;
    vectors->bytes.size =
        register_set(PTRACE_GETREGSET, tid, NT_PRFPREG, bytes, sizeof(struct user_fpsimd_struct));
    return vectors->bytes.size;
}

/* False if the registers are too wide for an ordinary frame. */
static bool put_sve(mcontext_t *machine, struct fpsimd_context *plain, const char *set)
{
    const struct sve_head *head = (const void *)set;
    struct sve_context *wide = (void *)(plain + 1);
    size_t size = SVE_SIG_REGS_SIZE(head->vector_size / 16U), padded = roundup(size, 16);
    if (sizeof *plain + sizeof *wide + padded + sizeof *wide > sizeof machine->__reserved)
        return false;
    set += sizeof *head;
    *wide = (struct sve_context){.head = {SVE_MAGIC, (uint32_t)(sizeof *wide + padded)},
                                 .vl = head->vector_size};
    memcpy(wide + 1, set, size);
    for (size_t i = 0; i < sizeof plain->vregs / sizeof *plain->vregs; i++)
        memcpy(&plain->vregs[i], set + i * head->vector_size, sizeof *plain->vregs);
    memcpy(&plain->fpsr, set + padded, sizeof plain->fpsr);
    memcpy(&plain->fpcr, set + padded + sizeof plain->fpsr, sizeof plain->fpcr);
    return true;
}

bool arch_signal_frame(struct text *frame, uint64_t address, const registers *saved,
                       const struct vectors *vectors, uint64_t signal_mask)
{
    (void)address;
    /* The empty uc_stack is invalid, so the thread's signal stack stays as it is. */
    struct {
        siginfo_t unused;
        ucontext_t context;
    } whole;
    memset(&whole, 0, sizeof whole);
    mcontext_t *machine = &whole.context.uc_mcontext;
    memcpy(&whole.context.uc_sigmask, &signal_mask, sizeof signal_mask);
    memcpy(machine->regs, saved->regs, sizeof saved->regs);
    machine->sp = saved->sp;
    machine->pc = saved->pc;
    machine->pstate = saved->pstate;
    struct fpsimd_context *plain = (void *)machine->__reserved;
    plain->head = (struct _aarch64_ctx){FPSIMD_MAGIC, sizeof *plain};
    if (vectors->set == NT_PRFPREG) {
        const struct user_fpsimd_struct *state = (const void *)vectors->bytes.start;
        memcpy(plain->vregs, state->vregs, sizeof plain->vregs);
        plain->fpsr = state->fpsr;
        plain->fpcr = state->fpcr;
    } else if (!put_sve(machine, plain, vectors->bytes.start)) {
        return false;
    }
    text_add(frame, &whole, sizeof whole);
    return true;
}

void arch_prepare_call(registers *now, const struct remote_call *call)
{
    now->pc = call->trampoline;
    now->sp = call->frame;
    now->regs[19] = call->function;
    now->regs[20] = call->errno_location;
    memcpy(&now->regs[21], call->arguments, sizeof call->arguments);
    now->pstate &= ~(uint64_t)BRANCH_TYPE;
}
