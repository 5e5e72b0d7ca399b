#include "fdr/protocol/pool_run.h"

#include "fdr/pool/blocks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { COMMAND_SIZE_MAX = 4096 };

void pool_add_run(struct pool *pool, const char *words, size_t size)
{
    struct utsname system = {0};
    uname(&system);
    const struct iovec parts[] = {
        {system.nodename, strlen(system.nodename) + 1},
        {(void *)words, MIN(size, COMMAND_SIZE_MAX)},
        {"...", size > COMMAND_SIZE_MAX ? sizeof "..." : 0},
    };
    pool_add_block(pool, FDR_BLOCK_RUN, 0, parts, sizeof parts / sizeof *parts);
}

void pool_add_run_of(struct pool *pool, pid_t pid)
{
    char path[sizeof "/proc/-2147483648/cmdline"], *words = malloc(COMMAND_SIZE_MAX + 1);
    snprintf(path, sizeof path, pid == getpid() ? "/proc/self/cmdline" : "/proc/%d/cmdline", pid);
    int fd = words ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t size = fd < 0 ? 0 : read(fd, words, COMMAND_SIZE_MAX + 1);
    /* A server that has set its title leaves zeros in the rest of its arguments' place. */
    while (size > 1 && !words[size - 1] && !words[size - 2])
        size--;
    pool_add_run(pool, words, (size_t)MAX(size, 0));
    if (fd >= 0)
        close(fd);
    free(words);
}
