#include "tools/plan/cache.h"

#include "fdr/base/hash.h"
#include "tools/base/array.h"
#include "tools/code/decoder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CACHE_SIZE_MAX = 256 << 20 };

/* Plans hold code that traced programs will run, so nobody else may have written them. */
static int own_folder(int parent, const char *name, bool must_be_private)
{
    struct stat status;
    if (parent < 0 && parent != AT_FDCWD)
        return -1;
    mkdirat(parent, name, S_IRWXU);
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0)
        close(parent);
    if (folder < 0 || (!fstat(folder, &status) && status.st_uid == geteuid() &&
                       !(must_be_private && status.st_mode & (S_IWGRP | S_IWOTH))))
        return folder;
    close(folder);
    return -1;
}

static int open_folder(void)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    int folder = -1;
    if (cache && *cache == '/')
        folder = own_folder(AT_FDCWD, cache, false);
    else if (home && *home == '/' && !access(home, F_OK))
        folder = own_folder(own_folder(AT_FDCWD, home, false), ".cache", false);
    return own_folder(own_folder(folder, "luge", false), "plans", true);
}

/* Files with one build id can differ: one may be stripped, or edited. And a plan is right only for
 * the planner that made it. */
static uint64_t fingerprint(const struct stat *file, const struct stat *planner)
{
    uint64_t sum = hash_bytes(decoder_version(), &planner->st_mtim, sizeof planner->st_mtim);
    sum = hash_word(hash_word(sum, (uint64_t)planner->st_size), (uint64_t)file->st_size);
    return hash_bytes(sum, &file->st_ctim, sizeof file->st_ctim);
}

/* A build id and a fingerprint can be forged. With the inode in the name, a file that someone has
 * made cannot leave its plan for another. */
void plan_cache_open(struct plan_cache *cache, const struct stat *file, const struct sled_map *map)
{
    struct stat planner;
    cache->folder = stat("/proc/self/exe", &planner) ? -1 : open_folder();
    if (cache->folder < 0)
        return;
    char *end = cache->name;
    for (size_t i = 0; i < map->build_id_size; i++)
        end += sprintf(end, "%02x", map->build_id[i]);
    sprintf(end, "_%016" PRIx64 "_%jx_%jx_%x", fingerprint(file, &planner), (uintmax_t)file->st_dev,
            (uintmax_t)file->st_ino, file->st_uid);
}

void plan_cache_close(struct plan_cache *cache)
{
    if (cache->folder >= 0)
        close(cache->folder);
}

/* A file is a checksum, and then the plan. */
bool plan_cache_load(const struct plan_cache *cache, struct text *plan)
{
    int fd = openat(cache->folder, cache->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return false;
    struct stat status;
    uint64_t sum;
    if (!fstat(fd, &status) && status.st_size > (off_t)sizeof sum &&
        status.st_size <= CACHE_SIZE_MAX) {
        size_t size = (size_t)status.st_size - sizeof sum;
        const struct iovec parts[] = {{&sum, sizeof sum}, {text_room(plan, size), size}};
        if (readv(fd, parts, 2) == status.st_size && sum == hash_bytes(0, plan->start, size))
            plan->size = size;
        futimens(fd, NULL); /* The plans that were used last are kept longest. */
    }
    close(fd);
    return plan->size;
}

struct cached {
    const char *name;
    time_t used;
    off_t size;
};

static int newest_first(const void *a, const void *b)
{
    return ORDER(((const struct cached *)b)->used, ((const struct cached *)a)->used);
}

static void make_room(int folder, off_t needed)
{
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    if (count < 0)
        return;
    struct cached *files = array_new((size_t)count, sizeof *files);
    size_t file_count = 0;
    struct stat status;
    for (int i = 0; i < count; i++)
        if (!fstatat(folder, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode))
            files[file_count++] =
                (struct cached){entries[i]->d_name, status.st_mtime, status.st_size};
    qsort(files, file_count, sizeof *files, newest_first);
    for (size_t i = 0; i < file_count; i++)
        if ((needed += files[i].size) > CACHE_SIZE_MAX)
            unlinkat(folder, files[i].name, 0);
    while (count)
        free(entries[--count]);
    free(entries);
    free(files);
}

/* A reader that comes too early finds the checksum wrong, and plans for itself. */
void plan_cache_store(const struct plan_cache *cache, struct bytes plan)
{
    if (cache->folder < 0 || plan.size > CACHE_SIZE_MAX / 2)
        return;
    make_room(cache->folder, (off_t)plan.size);
    int fd = openat(cache->folder, cache->name,
                    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW,
                    S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    uint64_t sum = hash_bytes(0, plan.start, plan.size);
    const struct iovec parts[] = {{&sum, sizeof sum}, {(void *)plan.start, plan.size}};
    if (writev(fd, parts, 2) != (ssize_t)(sizeof sum + plan.size))
        unlinkat(cache->folder, cache->name, 0);
    close(fd);
}
