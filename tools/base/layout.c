#include "tools/base/layout.h"

#include "tools/base/message.h"

#include <errno.h>
#include <libiberty/libiberty.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *layout_executable(void)
{
    static const char *path;
    if (!path && !(path = realpath("/proc/self/exe", NULL)))
        fail(EXIT_FAILURE, "cannot find Luge's own files: /proc/self/exe: %s", strerror(errno));
    return path;
}

static const char *parent_folder(void)
{
    static const char *path;
    if (!path) {
        const char *self = layout_executable();
        char *dotted = xasprintf("%.*s..", (int)(lbasename(self) - self), self);
        path = lrealpath(dotted);
        free(dotted);
    }
    return path;
}

static bool in_build_tree(void)
{
    char *mark = concat(parent_folder(), "/meson-private", NULL);
    bool found = access(mark, F_OK) == 0;
    free(mark);
    return found;
}

/* Follows the way from the configured bindir to `folder`, starting where `luge` is now. */
static const char *installed(const char *folder)
{
    char *moved = make_relative_prefix(layout_executable(), LUGE_BINDIR, folder);
    if (!moved)
        return folder;
    char *plain = lrealpath(moved);
    free(moved);
    return plain;
}

const char *layout_library_folder(void)
{
    static const char *path;
    if (path)
        return path;
    const char *chosen = getenv("LUGE_LIBDIR");
    if (chosen && *chosen)
        return path = lrealpath(chosen);
    return path =
               in_build_tree() ? concat(parent_folder(), "/runtime", NULL) : installed(LUGE_LIBDIR);
}

const char *layout_include_folder(void)
{
    static const char *path;
    if (!path)
        path = in_build_tree() ? LUGE_SOURCE_INCLUDEDIR : installed(LUGE_INCLUDEDIR);
    return path;
}

const char *layout_xray_include_folder(void)
{
    static const char *path;
    if (!path)
        path = concat(layout_include_folder(), in_build_tree() ? "" : "/luge", NULL);
    return path;
}
