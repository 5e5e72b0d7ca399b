#include "fdr/base/process.h"

#include "fdr/base/clock.h"
#include "fdr/base/hash.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t process_pid_space(pid_t pid)
{
    char path[64] = "/proc/self/ns/pid";
    struct stat space;
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    return stat(path, &space) ? 0 : space.st_ino;
}

uint64_t process_random(void)
{
    uint64_t bits = hash_word(ticks_now(), (uint64_t)getpid());
    (void)!getrandom(&bits, sizeof bits, GRND_NONBLOCK);
    return bits;
}
