#include "fdr/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    CREATE_TRIES = 100,
    DRAFTS_MAX = 1000,
    DISK_RESERVE_MAX = 1 << 30,
    DISK_RESERVE_DIVISOR = 20
};

bool output_still_named(int fd, const char *path)
{
    struct stat opened, named;
    return !fstat(fd, &opened) && !lstat(path, &named) && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

bool output_lock(int fd, int kind)
{
    return !flock(fd, kind | LOCK_NB) || errno != EWOULDBLOCK;
}

/* ext4 writes a file out before it lets it replace another, which takes longer than a whole save.
 */
static int replace(const char *from, const char *to)
{
    struct stat file;
    int old = !lstat(to, &file) && S_ISREG(file.st_mode) ? open(to, O_RDONLY | OPEN_PLAINLY) : -1;
    if (old < 0)
        return rename(from, to);
    /* For a moment it has the draft's name, and must not look like one that was left. */
    output_lock(old, LOCK_SH);
    int result =
        renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_EXCHANGE) ? rename(from, to) : unlink(from);
    close(old);
    return result;
}

/* Holds the earlier file's lock meanwhile, so that a writer cannot lose its file. */
int output_set_aside(const char *path)
{
    char old[PATH_MAX];
    struct stat file;
    if (lstat(path, &file))
        return errno == ENOENT ? 0 : -errno;
    if (!S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode))
        return S_ISDIR(file.st_mode) ? -EISDIR : -ESPIPE;
    if (snprintf(old, sizeof old, "%s.old", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open(path, O_RDONLY | OPEN_PLAINLY);
    if (fd < 0 && errno != ELOOP)
        return errno == ENOENT ? 0 : -errno;
    int error = 0;
    if (fd >= 0 && !output_lock(fd, LOCK_SH))
        error = -EBUSY;
    else if ((fd < 0 || output_still_named(fd, path)) &&
             (file.st_size ? (unlink(old), rename(path, old)) : unlink(path)))
        error = errno == ENOENT ? 0 : -errno;
    if (fd >= 0)
        close(fd);
    return error;
}

/* A descriptor if the path leads to a device that can seek, 0 if it is an ordinary name. Links in
 * /dev, such as /dev/stdout, are never moved aside. */
static int open_device(const char *path)
{
    struct stat file;
    if (!lstat(path, &file) && S_ISLNK(file.st_mode) && !strncmp(path, "/dev/", 5) &&
        !strchr(path + 5, '/'))
        return -ESPIPE;
    if (lstat(path, &file) || !S_ISCHR(file.st_mode))
        return 0;
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
    return fd < 0 ? -errno : fd;
}

/* -EEXIST also if another process took the new file for a dead one's before it was locked. */
static int create_locked(const char *path, int lock)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    /* Where a filter refuses this, every name would seem to be taken. */
    int error = fstat(fd, &(struct stat){0}) ? -errno : -EEXIST;
    if (error != -EEXIST)
        unlink(path);
    else if (output_lock(fd, lock) && output_still_named(fd, path))
        return fd;
    close(fd);
    return error;
}

int output_create(const char *path)
{
    int fd = open_device(path);
    if (fd)
        return fd;
    for (int tries = 0; tries < CREATE_TRIES; tries++) {
        int error = output_set_aside(path);
        if (error)
            return error;
        if ((fd = create_locked(path, LOCK_EX)) != -EEXIST)
            return fd;
    }
    return -EBUSY;
}

static bool name_hidden(char name[PATH_MAX], const char *path, const char *ending)
{
    const char *base = basename(path);
    return snprintf(name, PATH_MAX, "%.*s.%s.%s", (int)(base - path), path, base, ending) <
           PATH_MAX;
}

/* A writer that was killed leaves its draft, unlocked. */
static void remove_if_left(const char *draft)
{
    int fd = open(draft, O_RDONLY | OPEN_PLAINLY);
    if (fd < 0)
        return;
    if (output_lock(fd, LOCK_EX) && output_still_named(fd, draft))
        unlink(draft);
    close(fd);
}

/* The names are few, so that a program that is killed again and again does not fill the disk. */
int output_draft(struct output_draft *draft, const char *path)
{
    draft->path = path;
    draft->name[0] = '\0';
    if ((draft->fd = open_device(path)))
        return MIN(draft->fd, 0);
    for (int number = 1; number <= DRAFTS_MAX; number++) {
        char ending[sizeof "draft-" + 3 * sizeof number];
        snprintf(ending, sizeof ending, "draft-%d", number);
        if (!name_hidden(draft->name, path, ending))
            return -ENAMETOOLONG;
        remove_if_left(draft->name);
        if ((draft->fd = create_locked(draft->name, LOCK_SH)) != -EEXIST)
            return MIN(draft->fd, 0);
    }
    return -EBUSY;
}

bool output_ring_name(char ring[PATH_MAX], const char *path)
{
    return name_hidden(ring, path, "ring");
}

bool output_has_users(const char *path)
{
    char ring[PATH_MAX];
    int fd = output_ring_name(ring, path) ? open(ring, O_RDONLY | OPEN_PLAINLY) : -1;
    if (fd < 0)
        return false;
    bool has_users = !output_lock(fd, LOCK_EX);
    close(fd);
    return has_users;
}

int output_publish(struct output_draft *draft, int error, bool own)
{
    /* Some file systems report a failed write only now. The copy keeps the lock. */
    int copy = dup(draft->fd);
    if (close(draft->fd) && !error)
        error = -errno;
    if (draft->name[0]) {
        if (!error && !own)
            error = output_has_users(draft->path) ? -EBUSY : output_set_aside(draft->path);
        if (!error && replace(draft->name, draft->path))
            error = -errno;
        if (error)
            unlink(draft->name);
    }
    flock(copy, LOCK_UN);
    close(copy);
    return error;
}

bool output_name_with(char name[PATH_MAX], const char *path, const char *infix)
{
    const char *base = strrchr(path, '/');
    base = base ? base + 1 : path;
    const char *ending = strrchr(base, '.');
    if (!ending || ending == base)
        ending = base + strlen(base);
    return snprintf(name, PATH_MAX, "%.*s.%s%s", (int)(ending - path), path, infix,
                    *ending ? ending : ".xray") < PATH_MAX;
}

bool output_absolute(char absolute[PATH_MAX], const char *path)
{
    size_t length = *path != '/' && getcwd(absolute, PATH_MAX) ? strlen(absolute) : 0;
    int added = snprintf(absolute + length, PATH_MAX - length, "%s%s", length > 1 ? "/" : "", path);
    return length + (size_t)added < PATH_MAX;
}

bool output_in_use(int fd)
{
    if (!output_lock(fd, LOCK_SH))
        return true;
    flock(fd, LOCK_UN);
    return false;
}

uint64_t output_size_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    return limit.rlim_cur;
}

uint64_t output_room(int fd)
{
    struct stat file;
    struct statvfs disk;
    if (fstat(fd, &file) || !S_ISREG(file.st_mode) || fstatvfs(fd, &disk) || !disk.f_blocks)
        return UINT64_MAX;
    uint64_t free = disk.f_bavail * disk.f_frsize, size = disk.f_blocks * disk.f_frsize;
    /* On a disk that is nearly full already, a log may take half of what it found. */
    uint64_t reserve = MIN(MIN(size / DISK_RESERVE_DIVISOR, DISK_RESERVE_MAX),
                           (free + (uint64_t)file.st_size) / 2);
    return free > reserve ? free - reserve : 0;
}

const char *output_trouble(int error)
{
    switch (-error) {
    case ENOENT:
        return "No such file or directory; create the folder or choose another output";
    case EACCES:
        return "Permission denied; choose an output in a folder that you may write";
    case ENOSPC:
        return "No space left on device; free some, choose another output, or use a smaller ring";
    case EFBIG:
        return "File too large for the file size limit; raise `ulimit -f` or use a smaller ring";
    case ENOMEM:
        return "Cannot allocate memory; raise `ulimit -v` or use a smaller ring";
    case EBUSY:
        return "a running process writes it; choose another output";
    case EISDIR:
        return "Is a directory; name a file in it";
    case ESPIPE:
        return "it is not a regular file; choose another output";
    default:
        return strerrordesc_np(-error) ? strerrordesc_np(-error) : "Unknown error";
    }
}
