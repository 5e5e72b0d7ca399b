/* Loads a plugin late, after something has happened to this process or to its recording. */
#include "../runtime/scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

enum { NOBODY = 65534 };

LEAF(rare)

static void use_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    EXPECT(plugin);
    EXPECT(((long (*)(long))dlsym(plugin, "plugin_work"))(4) == 20);
    rare();
}

static void wait_for_the_test(void)
{
    TELL("pid", getpid());
    EXPECT(getchar() == '\n');
}

static void drop_root(void)
{
    EXPECT(!setgid(NOBODY) && !setuid(NOBODY));
}

SCENARIO(loads_when_told)
{
    wait_for_the_test();
    use_plugin(argument);
}

SCENARIO(loads_in_a_jail)
{
    if (given("waits"))
        wait_for_the_test();
    closefrom(STDERR_FILENO + 1);
    EXPECT(!chroot(argument) && !chdir("/"));
    drop_root();
    use_plugin("/libplugin.so");
    if (given("waits"))
        wait_for_the_test();
}

struct span {
    char *start, *end;
};

static struct span mapping_of(const char *name)
{
    char line[4200], *rest;
    FILE *maps = fopen("/proc/self/maps", "r");
    do
        EXPECT(maps && fgets(line, sizeof line, maps));
    while (!strstr(line, name));
    fclose(maps);
    char *start = (char *)strtoul(line, &rest, 16);
    return (struct span){start, (char *)strtoul(rest + 1, NULL, 16)};
}

SCENARIO(cannot_write_plans)
{
    struct span board = mapping_of("luge-board");
    EXPECT(mprotect(board.start, 1, PROT_READ | PROT_WRITE) && errno == EACCES);
    rare();
}
