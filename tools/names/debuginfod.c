/* The client is loaded only on need: with curl and a TLS library behind it, it would multiply the
 * time that every `luge` takes to start. */
#include "tools/names/debuginfod.h"

#include "tools/base/message.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

static void *(*begin)(void);
static int (*find_debuginfo)(void *client, const unsigned char *id, int id_size, char **path);
static void (*end)(void *client);

static void load_client(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        say("DEBUGINFOD_URLS is not used: %s; install " LIBRARY, dlerror());
        return;
    }
    begin = dlsym(library, "debuginfod_begin");
    find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
    end = dlsym(library, "debuginfod_end");
}

char *debuginfod_fetch(const struct module *module)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!module->build_id_size || !servers || !servers[strspn(servers, " ")])
        return NULL;
    pthread_once(&once, load_client);
    void *client = begin ? begin() : NULL;
    if (begin && !client)
        say("DEBUGINFOD_URLS is not used: " LIBRARY " would not start; it may be a dummy build");
    if (!client)
        return NULL;
    char *path = NULL;
    int fd = find_debuginfo(client, module->build_id, (int)module->build_id_size, &path);
    end(client);
    if (fd >= 0)
        close(fd);
    else if (fd != -ENOENT)
        say("debuginfod gave no debug file for %s: %s", module->path, strerror(-fd));
    return fd >= 0 ? path : NULL;
}
