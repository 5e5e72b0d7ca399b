#include "runtime/entry/startup.h"

#include "fdr/protocol/handover.h"
#include "fdr/protocol/plan_question.h"
#include "runtime/entry/hooks.h"
#include "runtime/entry/xray/flags.h"
#include "runtime/entry/xray/modes.h"
#include "runtime/event/slow/thread.h"
#include "runtime/os/loader.h"
#include "runtime/os/notice.h"
#include "runtime/session/control.h"
#include "runtime/session/end.h"
#include "runtime/session/start.h"
#include "runtime/sites/detours/detoured.h"
#include "runtime/sites/modules.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Marks the file that holds a runtime, so that a second copy in the process can stand down. */
__attribute__((section(".note.luge"), aligned(4), used)) static const struct {
    ElfW(Nhdr) head;
    char name[8];
} own_note = {{sizeof "Luge", 0, 1}, "Luge"};

static char recorder_address[256], *patch_files;

/* What runtime the executable has. It comes first in the list, unless we are in dlmopen()'s. */
enum { EXECUTABLE_PLAIN = 1, EXECUTABLE_HAS_OTHER, EXECUTABLE_HAS_US, EXECUTABLE_ELSEWHERE };

static int find_note(struct dl_phdr_info *loaded, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (*loaded->dlpi_name)
        return EXECUTABLE_ELSEWHERE;
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr;
         segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++) {
        const void *note = segment->p_type == PT_NOTE
                               ? memmem((void *)(loaded->dlpi_addr + segment->p_vaddr),
                                        segment->p_memsz, &own_note, sizeof own_note)
                               : NULL;
        if (note)
            return note == &own_note ? EXECUTABLE_HAS_US : EXECUTABLE_HAS_OTHER;
    }
    return EXECUTABLE_PLAIN;
}

void startup_join_recorder(void)
{
    if (!*recorder_address || process.sink)
        return;
    start_under_command(recorder_address);
    *recorder_address = '\0';
}

/* A shell or a tool in the recorded tree stays out of it, so the recorder never waits for one. */
static int catch_up(void *loaded)
{
    modules_note_load(loaded);
    modules_update(NULL, NULL);
    if (modules_want_tracing() ||
        (*recorder_address && patch_files && detoured_are_wanted(patch_files)))
        startup_join_recorder();
    modules_end_load();
    return 0;
}

static int join_anyway(void *unused)
{
    (void)unused;
    startup_join_recorder();
    return 0;
}

static int start_from_variable(void *options)
{
    return start_from_text(options, FROM_ENVIRONMENT);
}

static void read_environment(void)
{
    const char *address = secure_getenv(POOL_VARIABLE), *options = secure_getenv("LUGE_OPTIONS");
    bool has_options = options && *options, has_xray_flags = xray_is_configured();
    threads_start();
    notice_start();
    if (!address && !has_options && !has_xray_flags) {
        loader_prepare_for_chroot();
        return;
    }
    int executable = dl_iterate_phdr(find_note, NULL);
    if (executable == EXECUTABLE_ELSEWHERE)
        notice("libraries that dlmopen() loads into a new namespace are not traced");
    if (executable == EXECUTABLE_HAS_OTHER || executable == EXECUTABLE_ELSEWHERE)
        return;
    hooks_resolve(HOOKS_AT_START);
    if (address) {
        const char *files = secure_getenv(PATCH_FILES_VARIABLE);
        patch_files = files ? strdup(files) : NULL;
        strncpy(recorder_address, address, sizeof recorder_address - 1);
        locked_call(executable == EXECUTABLE_HAS_US ? join_anyway : catch_up, NULL);
    }
    if (has_options && !process.sink && !*recorder_address)
        locked_call(start_from_variable, (void *)options);
    if (has_xray_flags)
        xray_start_from_environment();
}

/* Of preload.c, which calls luge_preloaded_() afterwards. */
__attribute__((weak, visibility("default"))) bool luge_is_preloading_(void);

__attribute__((constructor(101))) static void start_once(void)
{
    static _Atomic bool started;
    if (environ && !(luge_is_preloading_ && luge_is_preloading_()) &&
        !atomic_exchange(&started, true))
        read_environment();
}

EXPORT void luge_preloaded_(void)
{
    start_once();
}

/* The module at this address has been loaded, and its constructors are about to run. */
EXPORT void luge_loaded_(void *address)
{
    bool was_in_init = self.is_in_init;
    self.is_in_init = true;
    modules_note_announcement();
    start_once();
    if (modules_are_watched()) {
        hooks_resolve(address);
        notice_is_unexpected = true;
        locked_call(catch_up, address);
        notice_is_unexpected = false;
    }
    self.is_in_init = was_in_init;
}

/* Every library's _init() calls this, if it exists, before the library's constructors. It was meant
 * for gprof, and is the one notice of dlopen() that changes nothing for the program. */
EXPORT void __gmon_start__(void)
{
    luge_loaded_(__builtin_return_address(0));
}

static int finish(void *unused)
{
    (void)unused;
    detoured_tell_of_generated_code();
    end_at_exit();
    return 0;
}

/* A forked child that records apart has no log before its first event, and a vfork child must not
 * end its parent's. */
static void at_exit(int status, void *unused)
{
    (void)status;
    if (*process.epoch == EPOCH_FORKED || thread_is_vfork_child())
        return;
    notice_is_unexpected = true;
    locked_call_or_give_up(finish, unused);
}

/* What is registered while the libraries' destructors run comes after them all. */
__attribute__((destructor(101))) static void arrange_exit(void)
{
    if (modules_are_watched() && on_exit(at_exit, NULL))
        at_exit(0, NULL);
}
