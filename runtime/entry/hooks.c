#include "runtime/entry/hooks.h"

#include "patcher/detours/stub_frames.h"
#include "runtime/entry/jump_buffer.h"
#include "runtime/entry/memory_lock.h"
#include "runtime/event/arch/arch.h"
#include "runtime/event/own_work.h"
#include "runtime/event/slow/names.h"
#include "runtime/event/slow/slow.h"
#include "runtime/event/slow/timing/gap.h"
#include "runtime/event/stacks/frame_rules.h"
#include "runtime/event/stacks/reach.h"
#include "runtime/event/values/peek.h"
#include "runtime/os/imports.h"
#include "runtime/os/loader.h"
#include "runtime/os/lock.h"
#include "runtime/session/service.h"
#include "runtime/session/start.h"
#include "runtime/sites/modules.h"

#include <dlfcn.h>
#include <pty.h>
#include <sys/prctl.h>
#include <ucontext.h>

#define JUMPS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)

#define JUMP_NUMBER(name) HOOK_##name,
enum {
    JUMPS(JUMP_NUMBER) HOOK_CATCH,
    HOOK_SWAP,
    HOOK_VFORK,
    HOOK_FORK,
    HOOK_DAEMON,
    HOOK_FORK_PTY,
    HOOK_UNLOAD,
    HOOK_NAME_THREAD,
    HOOK_PRCTL,
    HOOK_LOCK_ALL,
    HOOK_PROTECT,
    HOOK_PROTECT_BY_KEY,
    HOOK_FIND_OBJECT,
    HOOK_FIND_FRAME,
    HOOK_CUSTOM_EVENT,
    HOOK_TYPED_EVENT,
    HOOK_COUNT
};

static struct redirection hooks[HOOK_COUNT];
static struct jump_code jump_code;

#define CXX_LIBRARY "libstdc++.so.6"
#define UNWINDER_LIBRARY "libgcc_s.so.1"
enum { VFORK_WATCH_EVENTS = 255 };

#define ORIGINAL(number, hook) ((__typeof__(&(hook)))PEEK(hooks[number].original))

static bool ends_no_call(const struct step *step, enum event_kind kind, uintptr_t frame)
{
    uint64_t key = track_key(step->track, frame);
    if (step->track->other_stack_size)
        return false;
    if (kind == EVENT_JUMP)
        return key < step->top->key || !stack_holds(step->track, step->top->key, key);
    return PEEK(process.has_fibers) ? step_is_near(step, key) : key < step->top->key;
}

/* Everything from this frame down is gone. */
static void note_unwinding(enum event_kind kind, uintptr_t frame)
{
    struct step step;
    if (!is_worth_recording() || (!self.current && !PEEK(process.has_fibers)))
        return;
    bool nothing_ends = step_enter(&step) && ends_no_call(&step, kind, frame);
    step_leave(&step);
    if (!nothing_ends)
        record_slowly(&(struct event){.kind = kind, .frame = frame});
}

/* For wrap_catch.c. */
EXPORT void luge_unwound_(void *frame)
{
    note_unwinding(EVENT_UNWOUND, (uintptr_t)frame);
}

static void *hook_catch(void *exception)
{
    note_unwinding(EVENT_UNWOUND, (uintptr_t)__builtin_dwarf_cfa());
    return ORIGINAL(HOOK_CATCH, hook_catch)(exception);
}

/* A fiber may have been resumed with no event since, so its track has to be found first. */
static void note_jump(uintptr_t target)
{
    if (PEEK(process.has_fibers))
        note_unwinding(EVENT_UNWOUND, (uintptr_t)__builtin_dwarf_cfa());
    note_unwinding(EVENT_JUMP, target);
}

#define JUMP_HOOK(name)                                                   \
    static void hook_##name(jmp_buf buffer, int value)                    \
    {                                                                     \
        note_jump(jump_decode(jump_code, arch_jump_buffer_word(buffer))); \
        ORIGINAL(HOOK_##name, hook_##name)(buffer, value);                \
    }
JUMPS(JUMP_HOOK)

/* Not inlined, as a fiber may come back on another thread. */
__attribute__((noinline)) static uint32_t note_switch(uint32_t level)
{
    uint32_t old = self.level;
    if (self.muted)
        return old;
    /* In a signal handler: freezes the segment of the event that it has interrupted. */
    if (old && is_worth_recording())
        record_slowly(&(struct event){.kind = EVENT_NOTHING});
    self.has_switched = true;
    self.track = &no_track;
    self.level = level;
    return old;
}

/* Any switch is found from the stack pointer. This one is sure, however near the stacks are. */
static int hook_swap(ucontext_t *from, const ucontext_t *to)
{
    uint32_t level = note_switch(0);
    int result = ORIGINAL(HOOK_SWAP, hook_swap)(from, to);
    note_switch(level);
    return result;
}

/* For a while, each event asks the kernel whose it is. The parent's next one proves nothing: it may
 * be of a signal handler that runs before the system call. */
static int expect_child(void *unused)
{
    (void)unused;
    process_adopt_fork();
    self.vforked = VFORK_WATCH_EVENTS;
    return 0;
}

void *hook_vfork(void)
{
    if (is_worth_recording())
        own_work(expect_child, NULL);
    return hooks[HOOK_VFORK].original;
}

/* Threads start here and not in a fork handler, where the allocator may still be locked. */
static pid_t hook_fork(void)
{
    pid_t child = ORIGINAL(HOOK_FORK, hook_fork)();
    service_follow_fork();
    return child;
}

static pid_t hook_fork_pty(int *master, char *name, const struct termios *settings,
                           const struct winsize *size)
{
    pid_t child = ORIGINAL(HOOK_FORK_PTY, hook_fork_pty)(master, name, settings, size);
    service_follow_fork();
    return child;
}

static int hook_unload(void *library)
{
    modules_before_unload();
    int result = ORIGINAL(HOOK_UNLOAD, hook_unload)(library);
    modules_after_unload();
    return result;
}

/* Its parent ends by _exit(), which is no crash. */
static int note_daemon(void *unused)
{
    (void)unused;
    struct sink *sink = sink_hold();
    if (sink)
        sink->pool.header->recorder.starter_ended_in_order = true;
    sink_drop(sink);
    return 0;
}

static int hook_daemon(int keeps_folder, int keeps_files)
{
    own_work(note_daemon, NULL);
    int result = ORIGINAL(HOOK_DAEMON, hook_daemon)(keeps_folder, keeps_files);
    service_follow_fork();
    return result;
}

static int hook_name_thread(pthread_t thread, const char *name)
{
    int error = ORIGINAL(HOOK_NAME_THREAD, hook_name_thread)(thread, name);
    if (!error && is_worth_recording())
        names_change(thread, name);
    return error;
}

/* On both CPUs, these take the same registers as prctl()'s variable arguments. */
static int hook_prctl(int option, long second, long third, long fourth, long fifth)
{
    int (*original)(int, ...) = PEEK(hooks[HOOK_PRCTL].original);
    /* libseccomp sets its filter by syscall(), but the second of these comes before that. */
    if ((option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) && !self.vforked)
        own_work(gap_expect_filter, NULL);
    int result = original(option, second, third, fourth, fifth);
    if (option == PR_SET_NAME && !result && is_worth_recording())
        names_change(pthread_self(), (const char *)second);
    return result;
}

static int hook_lock_all(int flags)
{
    return memory_lock_all(ORIGINAL(HOOK_LOCK_ALL, hook_lock_all), flags);
}

static int hook_protect(void *start, size_t size, int rights)
{
    if (!(rights & PROT_READ))
        peek_distrust((uintptr_t)start, size);
    return ORIGINAL(HOOK_PROTECT, hook_protect)(start, size, rights);
}

static int hook_protect_by_key(void *start, size_t size, int rights, int key)
{
    peek_distrust((uintptr_t)start, size);
    return ORIGINAL(HOOK_PROTECT_BY_KEY, hook_protect_by_key)(start, size, rights, key);
}

/* A build for an older glibc may run on a later one, whose callers pass this. More fields follow.
 */
#if !__GLIBC_PREREQ(2, 35)
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end, *dlfo_link_map, *dlfo_eh_frame;
};
#endif

/* From glibc 2.35 on, libgcc's unwinder asks this for the unwind table of an address. */
static int hook_find_object(void *address, struct dl_find_object *result)
{
    struct stub_range stubs = stub_frames_find((uintptr_t)address);
    /* The stubs count as a part of their file, for callers that want its link map. */
    int error = ORIGINAL(HOOK_FIND_OBJECT,
                         hook_find_object)(stubs.end ? (void *)stubs.file : address, result);
    if (!error && stubs.end) {
        result->dlfo_map_start = (void *)stubs.start;
        result->dlfo_map_end = (void *)stubs.end;
        result->dlfo_eh_frame = (void *)stubs.index;
    }
    return error;
}

/* An older libgcc, or one on an older glibc, calls only this function of its own by its name. */
struct frame_bases {
    const void *text, *data, *function;
};

static const void *hook_find_frame(void *address, struct frame_bases *bases)
{
    const struct plan_index *index = stub_frames_find((uintptr_t)address).index;
    const struct plan_index_entry *entry =
        index ? plan_index_find(index, (uintptr_t)address) : NULL;
    if (!entry)
        return ORIGINAL(HOOK_FIND_FRAME, hook_find_frame)(address, bases);
    *bases = (struct frame_bases){.function = (const char *)index + entry->code};
    return (const char *)index + entry->frame;
}

#define HOOK(name, function) {name, (void (*)(void))(function), NULL, NULL}
#define JUMP_ROW(name) [HOOK_##name] = HOOK(#name, hook_##name),
static struct redirection hooks[HOOK_COUNT] = {
    [HOOK_CATCH] = HOOK("__cxa_begin_catch", hook_catch),
    [HOOK_SWAP] = HOOK("swapcontext", hook_swap),
    [HOOK_FORK] = HOOK("fork", hook_fork),
    [HOOK_DAEMON] = HOOK("daemon", hook_daemon),
    [HOOK_FORK_PTY] = HOOK("forkpty", hook_fork_pty),
    [HOOK_UNLOAD] = HOOK("dlclose", hook_unload),
    [HOOK_NAME_THREAD] = HOOK("pthread_setname_np", hook_name_thread),
    [HOOK_PRCTL] = HOOK("prctl", hook_prctl),
    [HOOK_LOCK_ALL] = HOOK("mlockall", hook_lock_all),
    [HOOK_PROTECT] = HOOK("mprotect", hook_protect),
    [HOOK_PROTECT_BY_KEY] = HOOK("pkey_mprotect", hook_protect_by_key),
    [HOOK_FIND_OBJECT] = HOOK("_dl_find_object", hook_find_object),
    [HOOK_FIND_FRAME] = HOOK("_Unwind_Find_FDE", hook_find_frame),
    [HOOK_VFORK] = HOOK("vfork", arch_vfork),
    /* Bound now, because lazy binding would change registers that are live at an event sled. */
    [HOOK_CUSTOM_EVENT] = HOOK("__xray_CustomEvent", arch_custom_event),
    [HOOK_TYPED_EVENT] = HOOK("__xray_TypedEvent", arch_typed_event),
    JUMPS(JUMP_ROW)};

__attribute__((noinline)) static uintptr_t callers_stack_pointer(void)
{
    return (uintptr_t)__builtin_dwarf_cfa();
}

__attribute__((noinline)) static void sample_here(struct jump_sample *sample)
{
    jmp_buf buffer;
    if (!_setjmp(buffer))
        *sample = (struct jump_sample){callers_stack_pointer(), arch_jump_buffer_word(buffer)};
}

__attribute__((noinline)) static struct jump_sample sample_deeper(void)
{
    struct jump_sample sample = {0};
    sample_here(&sample);
    return sample;
}

static void learn_jump_code(void)
{
    struct jump_sample sample = {0};
    sample_here(&sample);
    jump_code = jump_code_of(sample, sample_deeper());
}

/* A C++ plugin of a C program brings a libstdc++ that no global lookup finds. */
static void find_private_catch(void *loaded)
{
    void *original = loader_private_symbol(CXX_LIBRARY, hooks[HOOK_CATCH].name, loaded);
    if (!original)
        return;
    hooks[HOOK_CATCH].provider = CXX_LIBRARY;
    hooks[HOOK_CATCH].original = original;
}

static int resolve(void *loaded)
{
    loader_load_libelf();
    service_prepare();
    start_following();
    modules_set_hooks(hooks, HOOK_COUNT);
    learn_jump_code();
    frame_rules_note_files();
    for (struct redirection *hook = hooks; hook < hooks + HOOK_COUNT; hook++)
        if (!hook->original)
            hook->original = dlsym(RTLD_DEFAULT, hook->name);
    if (!hooks[HOOK_CATCH].original && loaded != HOOKS_AT_START)
        find_private_catch(loaded);
    /* glibc loads libgcc privately, for backtrace() and cancellation. */
    struct redirection *find_frame = &hooks[HOOK_FIND_FRAME];
    if (!find_frame->original && loaded != HOOKS_AT_START)
        find_frame->original = loader_private_symbol(UNWINDER_LIBRARY, find_frame->name, loaded);
    dlerror(); /* The program must not find our errors. */
    return 0;
}

void hooks_resolve(void *loaded)
{
    if (!lock_is_held())
        own_work(resolve, loaded);
}
