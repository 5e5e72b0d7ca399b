#include "tools/attach/arch/arch.h"

#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <sys/param.h>

/* The kernel's own errors. It restarts a call that has the third unless a handler runs. */
enum { RESTART_FIRST = 512, RESTART_WITHOUT_HANDLER = 514, RESTART_LAST = 516 };

enum { SHADOW_STACK_SET = 0x204, DIRECTION_FLAG = 1 << 10 };
enum { CONTEXT_HAS_XSTATE = 1, CONTEXT_HAS_SS = 2, CONTEXT_RESTORES_SS = 4 };
enum { XSAVE_LEAF = 0xd, XSAVE_SOFTWARE = 464, XSAVE_HEADER = 512, XSAVE_LEAST = 576 };
enum { XSAVE_MOST = 64 << 10 };

const struct attach_arch attach_arch = {
    .machine = EM_X86_64, .system_call_size = 2, .red_zone = 128, .dwarf_stack_pointer = 7};

uint64_t arch_pc(const registers *now)
{
    return now->rip;
}

uint64_t arch_sp(const registers *now)
{
    return now->rsp;
}

uint64_t arch_thread_pointer(pid_t tid, const registers *now)
{
    (void)tid;
    return now->fs_base;
}

bool arch_has_shadow_stack(pid_t tid)
{
    uint64_t pointer;
    return register_set(PTRACE_GETREGSET, tid, SHADOW_STACK_SET, &pointer, sizeof pointer);
}

unsigned arch_dwarf_registers(const registers *now, uint64_t values[DWARF_REGISTERS_MAX])
{
    const uint64_t all[] = {now->rax, now->rdx, now->rcx, now->rbx, now->rsi, now->rdi,
                            now->rbp, now->rsp, now->r8,  now->r9,  now->r10, now->r11,
                            now->r12, now->r13, now->r14, now->r15, now->rip};
    memcpy(values, all, sizeof all);
    return sizeof all / sizeof *all;
}

static bool restarts(const registers *now)
{
    return (long)now->orig_rax >= 0 && -now->rax >= RESTART_FIRST && -now->rax <= RESTART_LAST;
}

struct system_call arch_system_call(pid_t tid, const registers *now)
{
    (void)tid;
    return (struct system_call){
        .state = (long)now->orig_rax < 0 ? SYSTEM_CALL_NONE
                 : -now->rax == EINTR    ? SYSTEM_CALL_BROKEN
                 : restarts(now)         ? SYSTEM_CALL_RESTARTS
                                         : SYSTEM_CALL_DONE,
        .number = (long)now->orig_rax,
        .arguments = {now->rdi, now->rsi, now->rdx, now->r10, now->r8, now->r9}};
}

void arch_restart(registers *now, const struct system_call *call)
{
    now->rax = (uint64_t)-RESTART_WITHOUT_HANDLER;
    now->rdx = call->arguments[2];
    now->r10 = call->arguments[3];
    now->r8 = call->arguments[4];
}

void arch_break(registers *now)
{
    now->rax = (uint64_t)-EINTR;
}

bool arch_save_vectors(pid_t tid, struct vectors *vectors)
{
    vectors->set = NT_X86_XSTATE;
    vectors->bytes.size = register_set(PTRACE_GETREGSET, tid, NT_X86_XSTATE,
                                       text_room(&vectors->bytes, XSAVE_MOST), XSAVE_MOST);
    return vectors->bytes.size >= XSAVE_LEAST;
}

/* ptrace gives room for every part that the CPU has, which is more than rt_sigreturn accepts from a
 * thread that has not asked for the largest. */
static uint32_t size_in_use(const char *state)
{
    uint64_t parts;
    uint32_t end = XSAVE_LEAST, size, offset, unused;
    memcpy(&parts, state + XSAVE_HEADER, sizeof parts);
    for (unsigned part = 2; part < 64; part++)
        if (parts >> part & 1 &&
            __get_cpuid_count(XSAVE_LEAF, part, &size, &offset, &unused, &unused))
            end = MAX(end, offset + size);
    return end;
}

bool arch_signal_frame(struct text *frame, uint64_t address, const registers *saved,
                       const struct vectors *vectors, uint64_t signal_mask)
{
    size_t head = roundup(sizeof(ucontext_t), 64);
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes description = {.magic1 = FP_XSTATE_MAGIC1,
                                        .xstate_size = size_in_use(vectors->bytes.start)};
    description.extended_size = description.xstate_size + sizeof end_mark;
    /* ptrace puts the parts that the CPU has there. */
    memcpy(&description.xstate_bv, vectors->bytes.start + XSAVE_SOFTWARE, sizeof(uint64_t));
    if (description.xstate_size > vectors->bytes.size)
        return false;
    /* The empty uc_stack is invalid, so the thread's signal stack stays as it is. */
    ucontext_t context = {.uc_flags = CONTEXT_HAS_XSTATE | CONTEXT_HAS_SS | CONTEXT_RESTORES_SS};
    const uint64_t values[] = {
        [REG_R8] = saved->r8,
        [REG_R9] = saved->r9,
        [REG_R10] = saved->r10,
        [REG_R11] = saved->r11,
        [REG_R12] = saved->r12,
        [REG_R13] = saved->r13,
        [REG_R14] = saved->r14,
        [REG_R15] = saved->r15,
        [REG_RDI] = saved->rdi,
        [REG_RSI] = saved->rsi,
        [REG_RBP] = saved->rbp,
        [REG_RBX] = saved->rbx,
        [REG_RDX] = saved->rdx,
        [REG_RAX] = restarts(saved) ? saved->orig_rax : saved->rax,
        [REG_RCX] = saved->rcx,
        [REG_RSP] = saved->rsp,
        [REG_RIP] = saved->rip - (restarts(saved) ? attach_arch.system_call_size : 0),
        [REG_EFL] = saved->eflags,
        [REG_CSGSFS] = saved->cs | saved->ss << 48,
    };
    memcpy(context.uc_mcontext.gregs, values, sizeof values);
    context.uc_mcontext.fpregs = (fpregset_t)(address + head);
    memcpy(&context.uc_sigmask, &signal_mask, sizeof signal_mask);

    size_t size = head + vectors->bytes.size + sizeof end_mark;
    char *bytes = memset(text_room(frame, size), 0, size);
    memcpy(bytes, &context, sizeof context);
    memcpy(bytes + head, vectors->bytes.start, vectors->bytes.size);
    memcpy(bytes + head + XSAVE_SOFTWARE, &description, sizeof description);
    memcpy(bytes + head + description.xstate_size, &end_mark, sizeof end_mark);
    frame->size += size;
    return true;
}

void arch_prepare_call(registers *now, const struct remote_call *call)
{
    now->rip = call->trampoline;
    now->rsp = call->frame;
    now->rbp = call->errno_location;
    now->rbx = call->function;
    now->r12 = call->arguments[0];
    now->r13 = call->arguments[1];
    now->r14 = call->arguments[2];
    now->r15 = call->arguments[3];
    now->orig_rax = (uint64_t)-1;
    now->eflags &= ~(uint64_t)DIRECTION_FLAG;
}
