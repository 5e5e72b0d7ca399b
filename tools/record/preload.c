#include "tools/record/preload.h"

#include "fdr/protocol/recipes.h"
#include "tools/base/layout.h"
#include "tools/base/message.h"
#include "tools/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define LIBRARY "libluge.so.0"
#define PRELOADED "libluge-preload.so"

static void extend_variable(const char *name, const char *addition)
{
    const char *old = getenv(name);
    struct text value = {0};
    text_format(&value, "%s%s%s", old ? old : "", old && *old ? ":" : "", addition);
    setenv(name, text_string(&value), true);
    text_free(&value);
}

static void require(const char *folder, const char *name)
{
    struct text path = {0};
    text_format(&path, "%s/%s", folder, name);
    if (access(text_string(&path), R_OK))
        fail(EXIT_FAILURE, "cannot read %s: %s; install Luge again", path.start, strerror(errno));
    text_free(&path);
}

/* glibc's loader puts the name of each program's CPU for $PLATFORM, and runtime/preload/ has a
 * library for each. musl's finds no such folder, and says nothing. */
static void add_preloaded(const char *folder)
{
    if (strchr(folder, ':'))
        fail(EXIT_FAILURE, "the loader cannot take a path with a colon: %s; move Luge", folder);
    struct text path = {0};
    /* Some emulators tell no platform. */
    text_format(&path, "%s/luge/%s", folder, getauxval(AT_PLATFORM) ? "$PLATFORM" : LUGE_CPU);
    /* LD_PRELOAD is split at spaces. */
    if (strchr(folder, ' ')) {
        extend_variable("LD_LIBRARY_PATH", text_string(&path));
        extend_variable("LD_PRELOAD", PRELOADED);
    } else {
        text_put(&path, "/" PRELOADED);
        extend_variable("LD_PRELOAD", text_string(&path));
    }
    text_free(&path);
}

static void list_patched_files(const option_globs *values)
{
    struct text files = {0}, file = {0};
    text_put(&files, ":");
    for (size_t i = 0; i < values->count; i++) {
        file.size = 0;
        text_format(&file, ":%.*s:", (int)strcspn(values->items[i], ":"), values->items[i]);
        if (!strstr(text_string(&files), text_string(&file)))
            text_put(&files, file.start + 1);
    }
    if (values->count)
        setenv(PATCH_FILES_VARIABLE, text_string(&files) + 1, true);
    else
        unsetenv(PATCH_FILES_VARIABLE);
    text_free(&files);
    text_free(&file);
}

void preload_set_environment(const struct options *options)
{
    list_patched_files(&options->patch);
    /* With `patch`, only the processes that are traced anyway have their libcalls recorded. */
    if (options->libcalls && !options->patch.count)
        setenv(PATCH_FILES_VARIABLE, LIBCALLS_FILES, true);
    const char *folder = layout_library_folder();
    require(folder, LIBRARY);
    require(folder, "luge/" LUGE_CPU "/" PRELOADED);
    add_preloaded(folder);
    /* ASan refuses to run behind a preloaded library, lest it replace malloc(). Ours does not. */
    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    /* LLVM's runtime, if it is linked, would take the sleds before we come. */
    if (getenv("XRAY_OPTIONS"))
        extend_variable("XRAY_OPTIONS", "patch_premain=false");
}
