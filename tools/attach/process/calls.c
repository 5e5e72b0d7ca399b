#include "tools/attach/process/calls.h"

#include "fdr/base/clock.h"
#include "tools/attach/process/stacks.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEARCH_NS (10 * NS_PER_SECOND)
#define CALL_PATIENCE_NS (60 * NS_PER_SECOND)
#define SIGNAL_BIT(number) (1ULL << ((number) - 1))

/* glibc's setuid() holds a lock until every thread has taken the first of these. Blocking the rest
 * would make a fault reset the program's handler. */
#define UNBLOCKED_SIGNALS                                                             \
    (SIGNAL_BIT(33) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

enum { TRAMPOLINE_ROOM = 64, SEARCH_PAUSE_US = 100, SEARCH_ROUNDS_PER_LOOK = 1024 };
enum { END_LOOKS = 2000, END_LOOK_US = 100, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

/* Linux 5.3's PTRACE_GET_SYSCALL_INFO, which older headers lack. */
enum { GET_CALL_INFO = 0x420e, CALL_INFO_OF_ENTRY = 1 };
struct call_info {
    uint8_t kind;
    uint64_t pc, sp, number, arguments[6];
};

/* The thread whose registers we have replaced. */
static struct {
    struct thread thread;
    struct vectors vectors;
    uint64_t signal_mask, data, frame;
    bool is_borrowed, is_ours, is_in_call;
} lent;

static struct {
    uint64_t address;
    uint8_t original[TRAMPOLINE_ROOM];
    bool is_placed;
} trampoline;

static size_t trampoline_size(void)
{
    return (size_t)(arch_trampoline_end - arch_trampoline);
}

/* A segment of code ends within a page, and nothing uses the rest. A trampoline that is there
 * already is from a `luge` that was killed, and a thread may still be in it. */
static bool find_room_in(const struct module *module)
{
    size_t count = 0;
    GElf_Phdr segment;
    if (module->elf && module->first->inode)
        elf_getphdrnum(module->elf, &count);
    for (size_t i = 0; i < count && gelf_getphdr(module->elf, (int)i, &segment); i++) {
        uint64_t end = module->bias + segment.p_vaddr + segment.p_memsz;
        const struct mapping *mapping = target_mapping_at(end - 1);
        if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X) || !mapping ||
            !mapping->is_code)
            continue;
        for (uint64_t at = roundup(end, TRAMPOLINE_ROOM); at % (uint64_t)getpagesize();
             at += TRAMPOLINE_ROOM) {
            if (target_read(at, trampoline.original, trampoline_size()) &&
                memcmp(trampoline.original, arch_trampoline, trampoline_size()) != 0)
                return (trampoline.address = at);
        }
    }
    return false;
}

/* Not in a file that could be unloaded. */
static void find_room_for_trampoline(void)
{
    for (const struct module *module = target.modules;
         module < target.modules + target.module_count; module++)
        if ((module->kind == MODULE_LIBC || module->kind == MODULE_LOADER) && find_room_in(module))
            return;
    if (!find_room_in(target.program))
        target_refuse("its code leaves no room for a trampoline; start it under `luge record`");
}

static void set_signal_mask(uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, lent.thread.tid, (void *)sizeof mask, &mask);
}

/* Writes the signal frame, and changes nothing that the thread uses. */
static bool borrow(void)
{
    const registers *saved = &lent.thread.saved;
    struct text frame = {0};
    /* wait_resume() may need a little just below the red zone. */
    lent.data = (arch_sp(saved) - attach_arch.red_zone - 64 - CALL_DATA_SIZE) & ~63UL;
    bool is_made = !ptrace(PTRACE_GETSIGMASK, lent.thread.tid, (void *)sizeof lent.signal_mask,
                           &lent.signal_mask) &&
                   arch_save_vectors(lent.thread.tid, &lent.vectors) &&
                   arch_signal_frame(&frame, 0, saved, &lent.vectors, lent.signal_mask);
    if (is_made) {
        lent.frame = (lent.data - frame.size) & ~63UL;
        frame.size = 0;
        arch_signal_frame(&frame, lent.frame, saved, &lent.vectors, lent.signal_mask);
        target_write(lent.frame, frame.start, frame.size);
    }
    text_free(&frame);
    return lent.is_borrowed = is_made;
}

/* A later stop would take it for the frame of a signal that the program has handled. */
static void erase_frame(void)
{
    size_t size = lent.data - lent.frame;
    void *zeros = calloc(size, 1);
    if (zeros && pwrite(target.memory, zeros, size, (off_t)lent.frame) <= 0)
        lent.is_ours = false; /* The process is gone. */
    free(zeros);
}

/* The general registers last: until then the signal frame stands in for us. */
static void give_back(void)
{
    if (lent.is_borrowed) {
        register_set(PTRACE_SETREGSET, lent.thread.tid, lent.vectors.set, lent.vectors.bytes.start,
                     lent.vectors.bytes.size);
        set_signal_mask(lent.signal_mask);
        if (thread_set_registers(&lent.thread, &lent.thread.saved))
            erase_frame();
    }
    lent.is_borrowed = false;
    thread_release(&lent.thread);
}

static bool is_our_fault(int signal)
{
    siginfo_t info;
    return UNBLOCKED_SIGNALS & SIGNAL_BIT(signal) && signal < 32 &&
           !ptrace(PTRACE_GETSIGINFO, lent.thread.tid, NULL, &info) && info.si_code > 0;
}

/* Runs the thread until it is about to make a system call, or has started a thread. Returns the
 * latter's tid, or 0. A job stop holds it like any other thread. */
static pid_t run_to_system_call(struct call_info *call, uint64_t deadline_ns)
{
    struct thread *thread = &lent.thread;
    enum __ptrace_request how = PTRACE_SYSCALL;
    for (int signal = 0;;) {
        thread->state = THREAD_RUNNING;
        ptrace(how, thread->tid, NULL, (void *)(intptr_t)signal);
        int status = thread_next_status(thread, deadline_ns);
        if (thread->state == THREAD_GONE)
            target_is_gone();
        if (status < 0)
            target_refuse("it has made no progress for a minute, as if it were stopped or stuck");
        int event = status >> 16;
        bool is_job_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
        unsigned long tid = 0;
        how = is_job_stop ? PTRACE_LISTEN : PTRACE_SYSCALL;
        signal = event || WSTOPSIG(status) == SYSTEM_CALL_STOP ? 0 : WSTOPSIG(status);
        if (event == PTRACE_EVENT_CLONE && !ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &tid))
            return (pid_t)tid;
        if (signal && lent.is_in_call && is_our_fault(signal)) {
            lent.is_in_call = !thread_settle(thread, 0);
            target_refuse("Luge's work in it raised signal %d, and was given up", signal);
        }
        if (WSTOPSIG(status) == SYSTEM_CALL_STOP &&
            ptrace((enum __ptrace_request)GET_CALL_INFO, thread->tid, (void *)sizeof *call, call) >
                0 &&
            call->kind == CALL_INFO_OF_ENTRY)
            return 0;
    }
}

static pid_t started_tid;

uint64_t call_and_watch(uint64_t function, const uint64_t arguments[CALL_ARGUMENTS],
                        call_watcher *watcher)
{
    struct remote_call call = {.trampoline = trampoline.address,
                               .frame = lent.frame,
                               .errno_location = target.symbols.__errno_location_at,
                               .function = function};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    registers now = lent.thread.saved;
    arch_prepare_call(&now, &call);
    if (!thread_set_registers(&lent.thread, &now))
        target_is_gone();
    lent.is_in_call = true;
    set_signal_mask(~UNBLOCKED_SIGNALS);
    struct call_info next = {0};
    for (;;) {
        pid_t tid = run_to_system_call(&next, clock_ns(CLOCK_MONOTONIC) + CALL_PATIENCE_NS);
        if (tid)
            started_tid = tid;
        else if (next.pc - trampoline.address < TRAMPOLINE_ROOM)
            break;
        else if (watcher && next.number == SYS_getppid)
            watcher(next.arguments);
    }
    if (!thread_settle(&lent.thread, 0))
        target_is_gone();
    lent.is_in_call = false;
    return next.arguments[0];
}

uint64_t calls_data(const void *bytes, size_t size)
{
    if (size > CALL_DATA_SIZE)
        target_refuse("the path of Luge's library is too long; move Luge");
    target_write(lent.data, bytes, size);
    return lent.data;
}

/* Where the kernel turns a restart into restart_syscall only as the thread goes on, our calls would
 * make it forget. So the thread takes that step first. False if a signal has come between. */
static bool complete_restart(void)
{
    struct thread *thread = &lent.thread;
    registers before = thread->saved;
    if (!attach_arch.restarts_early || thread->wait.call.state != SYSTEM_CALL_RESTARTS ||
        thread->wait.is_restarted_by_us)
        return true;
    struct system_call call = thread->wait.call;
    ptrace(PTRACE_SYSCALL, thread->tid, NULL, NULL);
    int status = thread_next_status(thread, clock_ns(CLOCK_MONOTONIC) + CALL_PATIENCE_NS);
    bool is_signal = !(status >> 16) && WSTOPSIG(status) != SYSTEM_CALL_STOP;
    if (status < 0 || !thread_settle(thread, is_signal ? WSTOPSIG(status) : 0))
        return false;
    thread_note_stop(thread);
    thread->wait.call.number = call.number;
    return !thread->is_job_stopped && arch_pc(&thread->saved) == arch_pc(&before) &&
           arch_sp(&thread->saved) == arch_sp(&before);
}

static bool try_thread(pid_t tid)
{
    lent.thread = (struct thread){.tid = tid};
    if (!thread_hold(&lent.thread))
        return false;
    if (arch_has_shadow_stack(tid))
        target_refuse("it runs with a hardware shadow stack; start it under `luge record`");
    if (stack_is_at_safe_point(&lent.thread) && complete_restart() && borrow())
        return true;
    give_back();
    if (lent.thread.is_job_stopped)
        target_refuse("it is stopped; `kill -CONT %d` lets it go on", target.pid);
    return false;
}

/* The main thread last; see crowd_release(). */
static void borrow_some_thread(void)
{
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + SEARCH_NS;
    for (unsigned round = 1; clock_ns(CLOCK_MONOTONIC) < deadline; round++) {
        size_t count;
        pid_t *tids = process_threads(target.pid, &count);
        bool found = false;
        while (!found && count--)
            found = try_thread(tids[count]);
        free(tids);
        if (found)
            return;
        if (!target_read(trampoline.address, &(char){0}, 1))
            target_is_gone();
        if (round % SEARCH_ROUNDS_PER_LOOK == 0)
            target_read_modules();
        usleep(SEARCH_PAUSE_US);
    }
    target_refuse("for 10 seconds each of its threads was in the allocator, the loader, a signal "
                  "handler, a fiber, a long write or code without unwind tables; try again, or "
                  "start it under `luge record`");
}

/* The new thread has next to nothing to do, and ends by itself once we let it go. */
static void move_to_own_thread(void)
{
    uint64_t handle = 0;
    if (!target.symbols.pthread_create_at)
        target_refuse("it has threads, but not glibc's; start it under `luge record`");
    ptrace(PTRACE_SETOPTIONS, lent.thread.tid, NULL,
           (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE));
    const struct target_symbols *symbols = &target.symbols;
    int error = (int)call_and_watch(
        symbols->luge_attach_thread__at ? symbols->luge_attach_thread__at
                                        : symbols->pthread_create_at,
        (const uint64_t[CALL_ARGUMENTS]){lent.data, 0, symbols->sched_yield_at}, NULL);
    target_read(lent.data, &handle, sizeof handle);
    give_back();
    if (error)
        target_refuse("it cannot start a thread: %s; raise its limit", strerror(error));
    lent.thread = (struct thread){.tid = started_tid, .state = THREAD_RUNNING};
    lent.is_ours = true;
    thread_next_status(&lent.thread, clock_ns(CLOCK_MONOTONIC) + CALL_PATIENCE_NS);
    ptrace(PTRACE_SETOPTIONS, started_tid, NULL, (void *)PTRACE_O_TRACESYSGOOD);
    for (struct call_info call = {0}; call.number != SYS_sched_yield;)
        run_to_system_call(&call, clock_ns(CLOCK_MONOTONIC) + CALL_PATIENCE_NS);
    if (!thread_settle(&lent.thread, 0) ||
        !thread_get_registers(&lent.thread, &lent.thread.saved) || !borrow())
        target_is_gone();
    CALL(pthread_detach, handle);
}

void calls_begin(void)
{
    if (!trampoline.address) {
        find_room_for_trampoline();
        atexit(calls_end);
    }
    lent.is_ours = false;
    threads_hurry(true);
    borrow_some_thread();
    target_write(trampoline.address, arch_trampoline, trampoline_size());
    trampoline.is_placed = true;
    /* The count includes a main thread that has ended. */
    if (strtol(process_field(process_file(target.pid, "status"), "Threads"), NULL, 10) > 1)
        move_to_own_thread();
}

void calls_end(void)
{
    /* That call needs the trampoline, and finds its own way back. */
    if (lent.is_in_call)
        return;
    give_back();
    if (!trampoline.is_placed)
        return;
    /* That fails only if the process is gone. */
    if (pwrite(target.memory, trampoline.original, trampoline_size(), (off_t)trampoline.address) <=
        0)
        lent.is_ours = false;
    threads_hurry(false);
    trampoline.is_placed = false;
    for (int looks = 0; lent.is_ours && looks < END_LOOKS; looks++, usleep(END_LOOK_US))
        lent.is_ours = !syscall(SYS_tgkill, target.pid, lent.thread.tid, 0);
}

const struct thread *calls_thread(void)
{
    return &lent.thread;
}

bool calls_have_own_thread(void)
{
    return lent.is_ours;
}
