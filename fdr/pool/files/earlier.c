#include "fdr/pool/files/earlier.h"

#include "fdr/base/output.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/files/link.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOK_US = 2000, LOOKS_WHILE_IN_USE = 3, LOOKS_WHILE_ENDING = 15000, TAIL_SIZE = 512 };

/* A ring's file was last written about when its program died. */
static enum fdr_death death_in_ring(int fd, const struct stat *file)
{
    struct pool pool;
    if (pool_open(&pool, fd))
        return FDR_DIED_LATE;
    uint64_t start = pool_clock(&pool).origin.realtime_ns / NS_PER_SECOND;
    pool_unmap(&pool);
    return (uint64_t)file->st_mtime < start + FDR_EARLY_DEATH_S ? FDR_DIED_EARLY : FDR_DIED_LATE;
}

/* A log without its summary was cut short, by the death of its recorder. */
static enum fdr_death death_in_log(int fd, const struct stat *file)
{
    char tail[TAIL_SIZE + 1] = "";
    ssize_t size = pread(fd, tail, TAIL_SIZE, MAX(file->st_size - TAIL_SIZE, 0));
    struct fdr_block_head head = {FDR_LUGE_MAGIC, FDR_BLOCK_DEATH, {0}};
    size_t known = offsetof(struct fdr_block_head, length), length = (size_t)MAX(size, 0);
    const char *death = memmem(tail, length, &head, known);
    if (death && death + sizeof head < tail + length)
        return death[sizeof head] == FDR_DIED_EARLY ? FDR_DIED_EARLY : FDR_DIED_LATE;
    head.type = FDR_BLOCK_SUMMARY;
    return memmem(tail, length, &head, known) ? FDR_NO_DEATH : FDR_DIED_LATE;
}

static enum fdr_death death_in(const char *path)
{
    struct fdr_header header = {0};
    struct stat file;
    int fd = open(path, O_RDONLY | OPEN_PLAINLY);
    if (fd < 0)
        return FDR_NO_DEATH;
    bool is_read =
        !fstat(fd, &file) && S_ISREG(file.st_mode) && read(fd, &header, sizeof header) > 0;
    enum fdr_death death = FDR_NO_DEATH;
    if (is_read && !memcmp(&header, POOL_MAGIC, strlen(POOL_MAGIC)))
        death = death_in_ring(fd, &file);
    else if (is_read && !memcmp(header.luge_magic, FDR_LUGE_MAGIC, sizeof header.luge_magic))
        death = death_in_log(fd, &file);
    close(fd);
    return death;
}

static bool name_crash(char name[PATH_MAX], const char *output, int number)
{
    return snprintf(name, PATH_MAX, "%s.crash-%d", output, number) < PATH_MAX;
}

static uint64_t modified_ns(const struct stat *file)
{
    return (uint64_t)file->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)file->st_mtim.tv_nsec;
}

/* In a restart loop each early death takes the place of the one before, so the first crashes stay.
 * Otherwise the oldest makes way. */
static int choose_crash_number(const char *output, enum fdr_death death)
{
    char name[PATH_MAX];
    uint64_t times[CRASH_LOGS + 1];
    int oldest = 1, newest = 1;
    for (int number = 1; number <= CRASH_LOGS; number++) {
        struct stat file;
        if (!name_crash(name, output, number) || lstat(name, &file))
            return number;
        times[number] = modified_ns(&file);
        oldest = times[number] < times[oldest] ? number : oldest;
        newest = times[number] >= times[newest] ? number : newest;
    }
    name_crash(name, output, newest);
    return death == FDR_DIED_EARLY && death_in(name) == FDR_DIED_EARLY ? newest : oldest;
}

void earlier_keep_crash(const char *output)
{
    char old[PATH_MAX], crash[PATH_MAX];
    struct stat file;
    if (lstat(output, &file) || !file.st_size ||
        snprintf(old, sizeof old, "%s.old", output) >= PATH_MAX)
        return;
    enum fdr_death death = death_in(old);
    if (death && name_crash(crash, output, choose_crash_number(output, death))) {
        unlink(crash);
        rename(old, crash);
    }
}

static int take_outputs_place(int fd, const char *ring, const char *output)
{
    char magic[sizeof POOL_MAGIC - 1];
    if (pread(fd, magic, sizeof magic, 0) != sizeof magic ||
        memcmp(magic, POOL_MAGIC, sizeof magic) != 0)
        return unlink(ring) ? -errno : 0;
    if (!link_stands_at(output)) {
        earlier_keep_crash(output);
        int error = output_set_aside(output);
        if (error)
            return error;
    }
    /* ext4 would write the whole ring out before it let it replace a file. */
    unlink(output);
    return rename(ring, output) ? -errno : 0;
}

int earlier_settle_ring(const char *output)
{
    char ring[PATH_MAX];
    if (!output_ring_name(ring, output))
        return -ENAMETOOLONG;
    /* Whoever looks for a ring's users locks it for a moment, too. */
    for (int in_use = 0, ending = 0; in_use < LOOKS_WHILE_IN_USE && ending < LOOKS_WHILE_ENDING;
         usleep(LOOK_US)) {
        int fd = open(ring, O_RDONLY | OPEN_PLAINLY), error = -EAGAIN;
        if (fd < 0)
            return errno == ENOENT ? 0 : errno == ELOOP && !unlink(ring) ? 0 : -errno;
        /* Where a filter refuses this, the ring would seem to be ending for ever. */
        if (fstat(fd, &(struct stat){0}))
            error = -errno;
        else if (!output_lock(fd, LOCK_EX))
            in_use++;
        else if (link_has_recorder(fd) || !output_still_named(fd, ring))
            ending++;
        else
            error = take_outputs_place(fd, ring, output);
        close(fd);
        if (error != -EAGAIN)
            return error;
    }
    return -EBUSY;
}
