#include "tools/attach/process/stacks.h"

#include "tools/base/array.h"

#include <linux/rseq.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FRAMES_MAX = 4096, BLOCK_SIZE = 4096, SCAN_MAX = 8 << 20 };

/* For our signal frame, and the loader. A main thread's stack grows by itself for the latter. */
enum { ROOM_NEEDED = 48 << 10, MAIN_ROOM_NEEDED = 20 << 10 };

enum { GET_RSEQ_CONFIGURATION = 0x420f };

static const struct thread *unwound;
static struct {
    uint64_t address;
    char bytes[BLOCK_SIZE];
} block;

static pid_t no_thread(Dwfl *unwinder, void *unused, void **thread)
{
    (void)unwinder, (void)unused, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *unwinder, pid_t tid, void *unused, void **thread)
{
    (void)unwinder, (void)tid, (void)unused, (void)thread;
    return true;
}

static bool read_word(Dwfl *unwinder, Dwarf_Addr address, Dwarf_Word *word, void *unused)
{
    (void)unwinder, (void)unused;
    uint64_t start = address - address % BLOCK_SIZE;
    if (address % sizeof *word || !start)
        return target_read(address, word, sizeof *word);
    if (block.address != start)
        block.address = target_read(start, block.bytes, BLOCK_SIZE) ? start : 0;
    memcpy(word, block.bytes + (address - start), sizeof *word);
    return block.address;
}

static bool set_registers(Dwfl_Thread *thread, void *unused)
{
    (void)unused;
    uint64_t values[DWARF_REGISTERS_MAX];
    unsigned count = arch_dwarf_registers(&unwound->saved, values);
    dwfl_thread_state_register_pc(thread, arch_pc(&unwound->saved));
    return dwfl_thread_state_registers(thread, 0, count, values);
}

/* Without rules libdw would follow the frame pointer, which may skip frames. */
static bool has_rules(const struct stack_frame *frame, bool *is_outermost)
{
    Dwarf_Addr bias;
    Dwarf_Frame *rules;
    Dwarf_CFI *table = frame->module ? dwfl_module_eh_cfi(frame->module->unwinding, &bias) : NULL;
    if (!table || dwarf_cfi_addrframe(table, frame->pc - !frame->is_interrupted - bias, &rules))
        return false;
    Dwarf_Op space[3], *operations;
    size_t count;
    int column = dwarf_frame_info(rules, NULL, NULL, NULL);
    /* That is how libdw says that the return address is undefined. */
    *is_outermost = !dwarf_frame_register(rules, column, space, &operations, &count) && !count &&
                    operations == space;
    free(rules);
    return true;
}

static int add_frame(Dwfl_Frame *state, void *pointer)
{
    struct stack *stack = pointer;
    struct stack_frame frame = {0};
    if (!dwfl_frame_pc(state, &frame.pc, &frame.is_interrupted) ||
        dwfl_frame_reg(state, attach_arch.dwarf_stack_pointer, &frame.sp))
        return DWARF_CB_ABORT;
    frame.module = target_module_at(frame.pc);
    ARRAY_ADD(stack->frames, stack->count) = frame;
    return has_rules(&frame, &stack->is_whole) && !stack->is_whole && stack->count < FRAMES_MAX
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
}

struct stack stack_unwind(const struct thread *thread)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = no_thread,
                                                    .get_thread = get_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    static const Dwfl *attached;
    if (!attached || attached != target.unwinder)
        dwfl_attach_state(target.unwinder, target.program->elf, target.pid, &callbacks, NULL);
    attached = target.unwinder;
    struct stack stack = {0};
    unwound = thread;
    block.address = 0;
    dwfl_getthread_frames(target.unwinder, thread->tid, add_frame, &stack);
    return stack;
}

/* From `start` to the end of its mapping. That may be a signal stack, whose frames lead to the
 * thread's own: so the words that point into that are followed too. */
static uint64_t scan(uint64_t start, const struct mapping *own, void (*visit)(uint64_t, void *),
                     void *context)
{
    const struct mapping *mapping = target_mapping_at(start);
    uint64_t end = MIN(mapping ? mapping->end : UINT64_MAX, start + SCAN_MAX), lowest = UINT64_MAX;
    uint64_t word;
    for (start -= start % sizeof word; start < end && read_word(NULL, start, &word, NULL);
         start += sizeof word) {
        visit(word, context);
        if (own && own != mapping && own->start <= word && word < own->end)
            lowest = MIN(lowest, word);
    }
    return lowest;
}

static const struct mapping *own_stack(const struct thread *thread)
{
    for (size_t i = 0; thread->tid == target.pid && i < target.mapping_count; i++)
        if (!strcmp(target.mappings[i].path, "[stack]"))
            return &target.mappings[i];
    /* glibc keeps a thread's descriptor at the top of its stack. */
    return target_mapping_at(arch_thread_pointer(thread->tid, &thread->saved));
}

bool stack_is_threads_own(const struct thread *thread, uint64_t sp)
{
    /* A child that was forked by another thread runs on that one's stack. */
    const struct mapping *mapping = target_mapping_at(sp);
    return mapping == own_stack(thread) ||
           mapping == target_mapping_at(arch_thread_pointer(thread->tid, &thread->saved));
}

void stack_for_each_way_back(const struct thread *thread, void (*visit)(uint64_t, void *),
                             void *context)
{
    struct stack stack = stack_unwind(thread);
    uint64_t values[DWARF_REGISTERS_MAX];
    unsigned count = arch_dwarf_registers(&thread->saved, values);
    visit(arch_pc(&thread->saved), context);
    if (thread->wait.call.state == SYSTEM_CALL_RESTARTS && !attach_arch.restarts_early)
        visit(arch_pc(&thread->saved) - attach_arch.system_call_size, context);
    for (size_t i = 0; i < stack.count; i++)
        visit(stack.frames[i].pc, context);
    free(stack.frames);
    if (stack.is_whole)
        return;
    while (count--)
        visit(values[count], context);
    uint64_t next = scan(arch_sp(&thread->saved), own_stack(thread), visit, context);
    if (next != UINT64_MAX)
        scan(next, NULL, visit, context);
}

/* Nothing tells how much room the stack of a fiber has. */
static bool has_room(const struct thread *thread)
{
    uint64_t sp = arch_sp(&thread->saved);
    const struct mapping *mapping = target_mapping_at(sp);
    if (!mapping || !stack_is_threads_own(thread, sp))
        return false;
    if (!strcmp(mapping->path, "[stack]"))
        return sp - mapping->start >= MAIN_ROOM_NEEDED;
    return sp < arch_thread_pointer(thread->tid, &thread->saved) &&
           sp - mapping->start >= ROOM_NEEDED;
}

/* The kernel would not start that sequence anew, as it must after any interruption. */
static bool is_in_restartable_sequence(const struct thread *thread)
{
    struct {
        uint64_t area, rest[2];
    } configuration = {0};
    struct rseq_cs sequence;
    uint64_t address;
    ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, thread->tid, (void *)sizeof configuration,
           &configuration);
    return configuration.area &&
           target_read(configuration.area + offsetof(struct rseq, rseq_cs), &address,
                       sizeof address) &&
           address && target_read(address, &sequence, sizeof sequence) &&
           arch_pc(&thread->saved) - sequence.start_ip < sequence.post_commit_offset;
}

static enum module_kind kind_at(const struct stack *stack, size_t index)
{
    return stack->frames[index].module ? stack->frames[index].module->kind : MODULE_ORDINARY;
}

/* A handler is safe if its signal came in one of these. PostgreSQL forks its workers in such
 * handlers, and they never return. Moves `index` to the last of the C library's frames there. */
static bool skip_signal_in_wait(const struct stack *stack, size_t *index)
{
    static const char *const waits[] = {"epoll_pwait", "epoll_wait", "pause",  "poll",
                                        "ppoll",       "pselect",    "select", "pthread_sigmask",
                                        "sigprocmask", "sigsuspend"};
    size_t last = *index;
    while (last + 1 < stack->count && kind_at(stack, last + 1) == MODULE_LIBC)
        last++;
    const struct stack_frame *frame = &stack->frames[last];
    const char *name =
        last > *index ? dwfl_module_addrname(frame->module->unwinding, frame->pc - 1) : NULL;
    for (size_t i = 0; name && i < sizeof waits / sizeof *waits; i++)
        if (kind_at(stack, *index) == MODULE_LIBC && !strcmp(name + strspn(name, "_"), waits[i]))
            return (*index = last);
    return false;
}

/* The C library may have started the thread, and may be waiting for it. Between those frames there
 * must be only the program's own code: no callback, handler, allocator or loader. */
static bool frames_are_safe(const struct stack *stack, bool is_idle)
{
    size_t first = 0, end = stack->count;
    if (!is_idle && (!stack->is_whole || target.program_has_allocator))
        return false;
    while (is_idle && first < end && kind_at(stack, first) == MODULE_LIBC)
        first++;
    /* The very last is _start(), or clone(). */
    end -= stack->is_whole && first < end;
    while (first < end && kind_at(stack, end - 1) == MODULE_LIBC)
        end--;
    for (size_t i = 0; i < stack->count; i++) {
        bool is_signal = i && stack->frames[i].is_interrupted, is_within = first <= i && i < end;
        if (is_signal && is_within && skip_signal_in_wait(stack, &i))
            continue;
        if (is_signal || (is_within && kind_at(stack, i) != MODULE_ORDINARY))
            return false;
    }
    return first < end;
}

bool stack_is_at_safe_point(const struct thread *thread)
{
    if (thread->is_job_stopped || !has_room(thread) || is_in_restartable_sequence(thread))
        return false;
    struct stack stack = stack_unwind(thread);
    bool is_safe = frames_are_safe(&stack, wait_is_idle(&thread->wait));
    free(stack.frames);
    return is_safe;
}
