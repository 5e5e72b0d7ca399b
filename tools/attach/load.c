#include "tools/attach/load.h"

#include "fdr/base/libelf_name.h"
#include "fdr/protocol/attach.h"
#include "tools/attach/process/calls.h"
#include "tools/attach/process/target.h"
#include "tools/base/layout.h"
#include "tools/recorder/processes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libluge.so.0"

enum { DEEPEST_NEED = 8 };

static uint64_t remote_text(const char *text)
{
    return calls_data(text, strlen(text) + 1);
}

static char last_error[512];

/* It takes the error, which the program must not find. */
static uint64_t try_open(const char *path, int flags)
{
    uint64_t handle = CALL(dlopen, remote_text(path), (uint64_t)flags);
    uint64_t error = handle ? 0 : CALL(dlerror, 0);
    for (size_t i = 0; error && i < sizeof last_error - 1; i++)
        if (!target_read(error + i, &last_error[i], 1) || !last_error[i])
            break;
    return handle;
}

static bool copy_file(const char *from, const char *to)
{
    int in = open(from, O_RDONLY | O_CLOEXEC), out = open(to, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = -1;
    /* Only a memfd has seals. */
    if (in >= 0 && out >= 0 && fcntl(out, F_GET_SEALS) >= 0)
        while ((size = sendfile(out, in, NULL, 1 << 30)) > 0)
            continue;
    snprintf(last_error, sizeof last_error, "%s: %s", from, strerror(errno));
    if (in >= 0)
        close(in);
    if (out >= 0)
        close(out);
    return !size;
}

static uint64_t open_copy(const char *path, int flags)
{
    static int copies;
    struct process_status status = {0};
    struct text name = {0};
    int fd = (int)CALL(memfd_create, remote_text(basename(path)), MFD_CLOEXEC);
    if (fd < 0)
        target_refuse("it cannot see %s, and cannot make a memfd for a copy; put Luge there", path);
    text_format(&name, "/proc/%d/fd/%d", target.tid, fd);
    bool is_copied = copy_file(path, text_string(&name));
    /* The loader takes equal names for the same library, so each is spelt in a way of its own. It
     * has the pid, since to a debugger that reads the name `self` would be itself. */
    process_status(target.pid, &status);
    name.size = 0;
    text_format(&name, "/proc/%d/fd/../fd", status.inner_pid);
    for (int i = ++copies + (int)target.module_count; i; i /= 2)
        text_put(&name, i % 2 ? "/." : "/../fd");
    text_format(&name, "/%d", fd);
    uint64_t handle = is_copied ? try_open(text_string(&name), flags) : 0;
    CALL(close, (uint64_t)fd);
    text_free(&name);
    return handle;
}

/* The process's own version if it has one, and otherwise a copy of the one that we run with. */
static bool provide(const char *name, int depth)
{
    struct link_map *ours;
    if (try_open(name, RTLD_LAZY))
        return true;
    void *library = dlopen(name, RTLD_LAZY);
    if (!library || depth == DEEPEST_NEED || dlinfo(library, RTLD_DI_LINKMAP, &ours))
        return false;
    const char *strings = NULL;
    for (const ElfW(Dyn) *entry = ours->l_ld; entry->d_tag != DT_NULL; entry++)
        strings = entry->d_tag == DT_STRTAB ? (const char *)entry->d_un.d_ptr : strings;
    for (const ElfW(Dyn) *entry = ours->l_ld; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !provide(strings + entry->d_un.d_val, depth + 1))
            return false;
    return open_copy(ours->l_name, RTLD_LAZY);
}

static bool target_sees(const char *path)
{
    struct text there = {0};
    struct stat ours, its;
    text_format(&there, "/proc/%d/root%s", target.tid, path);
    bool is_same = !stat(path, &ours) && !stat(text_string(&there), &its) &&
                   ours.st_dev == its.st_dev && ours.st_ino == its.st_ino;
    text_free(&there);
    return is_same;
}

/* Before glibc 2.34, dlopen() is in a library that a process may lack. */
static void provide_dlopen(void)
{
    if (!target.symbols.dlopen_at && target.symbols.__libc_dlopen_mode_at) {
        CALL(__libc_dlopen_mode, remote_text("libdl.so.2"), RTLD_NOW);
        target_read_modules();
    }
    if (!target.symbols.dlopen_at)
        target_refuse("it cannot load libdl.so.2; start it under `luge record`");
}

uint64_t load_luge(void)
{
    provide_dlopen();
    if (!provide(LUGE_LIBELF, 0))
        target_refuse("it cannot load libelf: %s; install that where it runs", last_error);
    if (target.symbols.luge_attach__at)
        return target.symbols.luge_attach__at;
    struct text path = {0};
    text_format(&path, "%s/" LIBRARY, layout_library_folder());
    /* Global, so that libraries that are loaded later announce themselves to it. */
    const int flags = RTLD_NOW | RTLD_GLOBAL;
    uint64_t handle = target_sees(text_string(&path)) ? try_open(path.start, flags) : 0;
    if (!handle && !(handle = open_copy(path.start, flags)))
        target_refuse("it cannot load Luge: %s; use a Luge that is built for its C library, and "
                      "mount /proc where it runs",
                      last_error);
    text_free(&path);
    uint64_t function = CALL(dlsym, handle, remote_text(ATTACH_FUNCTION));
    if (!function)
        target_refuse("%s is from another version of Luge; install Luge again", LIBRARY);
    /* For stacks that will pass through libluge. It takes too long to keep a thread waiting. */
    if (calls_have_own_thread())
        target_read_modules();
    return function;
}
