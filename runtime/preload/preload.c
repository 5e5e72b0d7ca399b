/* What `luge record` preloads. LD_PRELOAD reaches every program in the tree, and one that cannot
 * load libluge would not start. So this library needs no other, and no version of any symbol. It
 * loads libluge where that can work, and otherwise does nothing. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>

#define LIBRARY "libluge.so.0"

/* This file is luge/PLATFORM/libluge-preload.so, in libluge's folder. */
enum { PATH_PARTS_BELOW_LIBRARY = 3 };
enum { OLDEST_GLIBC_MINOR = 28 };

/* Each of these is null where the process lacks it. */
#pragma GCC visibility push(default)
#pragma weak _r_debug
#pragma weak __errno_location
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym
#pragma weak gnu_get_libc_version
__attribute__((weak)) extern char **environ;
__attribute__((weak)) void luge_loaded_(void *address);
/* Until glibc 2.34, only programs that link libdl have dlopen(). All have these two. */
__attribute__((weak)) void *__libc_dlopen_mode(const char *path, int flags);
__attribute__((weak)) void *__libc_dlsym(void *library, const char *name);
#pragma GCC visibility pop

/* Hidden, so that it needs no relocation. */
extern ElfW(Dyn) own_dynamic_section[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

/* Written before main(), while there is one thread. */
static bool tried, is_loading;
static void (*tell_libluge)(void *address);

static bool is_recent_glibc(void)
{
    const char *version = gnu_get_libc_version ? gnu_get_libc_version() : "";
    if (version[0] != '2' || version[1] != '.')
        return false;
    int minor = 0;
    for (version += 2; '0' <= *version && *version <= '9'; version++)
        minor = 10 * minor + *version - '0';
    return minor >= OLDEST_GLIBC_MINOR;
}

static bool find_libluge(char path[PATH_MAX])
{
    const struct link_map *own = _r_debug.r_map;
    while (own && own->l_ld != own_dynamic_section)
        own = own->l_next;
    size_t size = 0;
    for (; own && own->l_name[size] && size < PATH_MAX; size++)
        path[size] = own->l_name[size];
    int parts = 0;
    while (size && parts < PATH_PARTS_BELOW_LIBRARY)
        parts += path[--size] == '/';
    for (size_t i = 0; size && i < sizeof LIBRARY; i++)
        path[size + 1 + i] = LIBRARY[i];
    return size;
}

static void load_libluge(void)
{
    char path[PATH_MAX];
    if (!find_libluge(path))
        return;
    /* Global, for plugins that were built for LLVM's runtime and expect its symbols. */
    const int flags = RTLD_NOW | RTLD_GLOBAL;
    bool is_old = __libc_dlopen_mode && !dlerror;
    void *(*find)(void *, const char *) = is_old ? __libc_dlsym : dlsym;
    is_loading = true;
    void *library = is_old ? __libc_dlopen_mode(path, flags) : dlopen(path, flags);
    void (*start)(void) = library ? find(library, "luge_preloaded_") : NULL;
    tell_libluge = library ? find(library, "luge_loaded_") : NULL;
    is_loading = false;
    if (!is_old)
        dlerror(); /* The program must not find our error. */
    if (start)
        start();
}

/* libluge does not start meanwhile, or it would record the calls above in a patched C library. */
__attribute__((visibility("default"))) bool luge_is_preloading_(void)
{
    return is_loading;
}

/* The loader calls this, unless another library's _init() has led here first. */
void preload_start(void)
{
    /* The C library sets `environ` when it has started. */
    if (tried || !is_recent_glibc() || !environ)
        return;
    tried = true;
    int error = errno;
    if (!(tell_libluge = luge_loaded_))
        load_libluge();
    errno = error;
}

/* Stands in for libluge's, which came too late for the libraries that are loaded by now. */
__attribute__((visibility("default"))) void __gmon_start__(void)
{
    preload_start();
    if (tell_libluge)
        tell_libluge(__builtin_return_address(0));
}
