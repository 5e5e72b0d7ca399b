#include "tools/record/preload.h"

#include "tools/base/layout.h"
#include "tools/base/message.h"
#include "tools/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libluge.so.0"

static void extend_variable(const char *name, const char *addition)
{
    const char *old = getenv(name);
    struct text value = {0};
    text_format(&value, "%s%s%s", old ? old : "", old && *old ? ":" : "", addition);
    setenv(name, text_string(&value), true);
    text_free(&value);
}

void preload_set_environment(void)
{
    const char *folder = layout_library_folder();
    struct text library = {0};
    text_format(&library, "%s/" LIBRARY, folder);
    if (access(text_string(&library), R_OK))
        fail(EXIT_FAILURE, "cannot read %s: %s; install Luge again", library.start,
             strerror(errno));
    /* LD_PRELOAD is split at spaces. */
    if (strchr(folder, ' '))
        extend_variable("LD_LIBRARY_PATH", folder);
    extend_variable("LD_PRELOAD", strchr(folder, ' ') ? LIBRARY : library.start);
    /* ASan refuses to run behind a preloaded library, lest it replace malloc(). Ours does not. */
    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    /* LLVM's runtime, if it is linked, would take the sleds before we come. */
    if (getenv("XRAY_OPTIONS"))
        extend_variable("XRAY_OPTIONS", "patch_premain=false");
    text_free(&library);
}
