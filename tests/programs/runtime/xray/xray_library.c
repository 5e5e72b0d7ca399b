/* With -DPART, a library. Without, a program that tells the ids that XRay's interface gives. */
#ifdef PART
int PART(void)
{
    return 1;
}
#else
#include "../scenario.h"

#include <dlfcn.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

static int32_t last_id;

LEAF(own)

UNTRACED void note(int32_t id, XRayEntryType kind)
{
    (void)kind;
    last_id = id;
}

UNTRACED void call_library(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "./%s.so", name);
    int (*part)(void) = (int (*)(void))dlsym(dlopen(path, RTLD_NOW), name);
    EXPECT(part && part());
}

UNTRACED void start(const char *mode)
{
    EXPECT(__xray_log_select_mode(mode) == XRAY_REGISTRATION_OK);
    EXPECT(__xray_log_init_mode(mode, "func_duration_threshold_us=0") == XRAY_LOG_INITIALIZED);
}

UNTRACED void call_each(bool tells)
{
    own();
    if (tells)
        TELL("own", last_id);
    for (char **name = arguments + 1; *name && strcmp(*name, "crash") != 0; name++) {
        call_library(*name);
        if (tells)
            TELL(*name, last_id);
    }
}

/* The mode, the libraries, and perhaps "crash". */
SCENARIO(ids)
{
    EXPECT(__xray_set_handler(note) && __xray_patch() == SUCCESS);
    call_each(true);
    start(argument);
    call_each(false);
    if (given("crash"))
        raise(SIGKILL);
    EXPECT(__xray_log_finalize() == XRAY_LOG_FINALIZED);
    EXPECT(__xray_log_flushLog() == XRAY_LOG_FLUSHED);
}

/* The child's scope takes the id that the parent's library gets. */
SCENARIO(forks)
{
    start("xray-basic");
    EXPECT(__xray_patch() == SUCCESS);
    pid_t child = fork();
    if (!child) {
        LUGE_SCOPE("scope", NULL);
    }
    call_library(child ? "first" : "second");
    if (child)
        await(child);
}
#endif
