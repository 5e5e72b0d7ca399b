#include "tools/recorder/values/added_args.h"

#include "fdr/base/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each is zero-terminated, and an empty one ends them. */
enum { FILE_SIZE = 64 << 10 };

static const char *added;

void added_args_create(ino_t pool_inode)
{
    char name[64];
    snprintf(name, sizeof name, ADDED_ARGS_NAME, (uintmax_t)pool_inode);
    int fd = memfd_create(name, MFD_CLOEXEC);
    void *bytes = fd >= 0 && output_size_limit() >= FILE_SIZE && !fchmod(fd, S_IRUSR | S_IWUSR) &&
                          !ftruncate(fd, FILE_SIZE)
                      ? mmap(NULL, FILE_SIZE, PROT_READ, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    if (bytes != MAP_FAILED)
        added = bytes;
    else if (fd >= 0)
        close(fd);
}

bool added_args_list(uint64_t size, struct words *args)
{
    size_t at = 0;
    for (; added && size < FILE_SIZE && at < size && added[at]; at += strlen(added + at) + 1)
        words_add(args, added + at);
    return at == size;
}

uint32_t added_args_append(int fd, const option_args *args, size_t most)
{
    static char bytes[FILE_SIZE];
    size_t size = 0, count = 0;
    if (fcntl(fd, F_GET_SEALS) < 0 || flock(fd, LOCK_EX) ||
        pread(fd, bytes, FILE_SIZE - 1, 0) != FILE_SIZE - 1)
        return 0;
    for (; size < FILE_SIZE - 1 && bytes[size]; count++)
        size += strlen(bytes + size) + 1;
    for (size_t i = 0; i < args->count; i++) {
        size_t at = 0, length = strlen(args->items[i]) + 1;
        while (at < size && strcmp(bytes + at, args->items[i]) != 0)
            at += strlen(bytes + at) + 1;
        if (at < size)
            continue;
        if (++count > most || size + length >= FILE_SIZE)
            return 0;
        memcpy(bytes + size, args->items[i], length);
        size += length;
    }
    return pwrite(fd, bytes, size, 0) == (ssize_t)size ? (uint32_t)size : 0;
}
