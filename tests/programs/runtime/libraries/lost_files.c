/* Tracing starts when the path of ./libalpha.so no longer leads to it. Further words take away the
 * means to reach it: "unprivileged", and "locked", after which it is as on Linux 4.18. */
#include "../scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define LIBRARY "./libalpha.so"

static void (*work)(void);
static char *first_page;

TRACED void host(void)
{
    REPEAT(10)
        work();
}

UNTRACED void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    EXPECT(library && (work = (void (*)(void))dlsym(library, "alpha_work")));
    Dl_info loaded;
    EXPECT(dladdr((void *)work, &loaded));
    first_page = loaded.dli_fbase;
}

UNTRACED void trace(void)
{
    if (given("locked"))
        EXPECT(!mlock(first_page, 1));
    if (given("unprivileged"))
        EXPECT(!syscall(SYS_capset,
                        &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
                        (struct __user_cap_data_struct[2]){{0}}));
    EXPECT(!luge_start("ring=1M output=luge.xray"));
    host();
    EXPECT(!memcmp(first_page, "\177ELF", 4) && luge_stop() >= 0);
}

SCENARIO(unlinked)
{
    load(LIBRARY);
    EXPECT(!unlink(LIBRARY) && !unlink(command_line[0]));
    trace();
}

SCENARIO(replaced)
{
    load(LIBRARY);
    EXPECT(!rename("libgamma.so", LIBRARY));
    trace();
}

SCENARIO(memfd)
{
    char path[32];
    int fd = memfd_create("alpha", 0);
    EXPECT(sendfile(fd, open(LIBRARY, O_RDONLY), NULL, 1 << 30) > 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    load(path);
    close(fd);
    trace();
}

SCENARIO(unreadable)
{
    load(LIBRARY);
    EXPECT(!chmod(LIBRARY, 0));
    trace();
}

SCENARIO(jailed)
{
    load(LIBRARY);
    EXPECT(!mkdir("jail", 0777) && !chroot("jail") && !chdir("/"));
    trace();
}

/* As a debugger would change it. */
SCENARIO(changed_in_memory)
{
    enum { UNUSED_BYTE = 15 };
    load(LIBRARY);
    int memory = open("/proc/self/mem", O_WRONLY);
    EXPECT(pwrite(memory, "x", 1, (off_t)(first_page + UNUSED_BYTE)) == 1 && !unlink(LIBRARY));
    trace();
    EXPECT(first_page[UNUSED_BYTE] == 'x');
}
