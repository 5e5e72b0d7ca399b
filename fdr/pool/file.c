/* A pool that is mapped from a file, and so outlives its process. */
#include "fdr/base/output.h"
#include "fdr/base/sparse.h"
#include "fdr/pool/private.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BLOCK_RESERVE (256ULL << 10)
#define GROWTH_MAX (32ULL << 20)

/* Reserving first makes a full disk an error here instead of a SIGBUS in the program. */
static int reserve_disk(int fd, uint64_t from, uint64_t to)
{
    if (to > output_size_limit())
        return -EFBIG;
    return -posix_fallocate(fd, (off_t)from, (off_t)(to - from));
}

static size_t read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    text[length = MAX(length, 0)] = '\0';
    return (size_t)length;
}

/* Stays through an exec. The pid alone would not do: a container has the same at every start. */
static uint64_t process_identity(void)
{
    enum { FIELDS_FROM_NAME_TO_START_TIME = 20 };
    char text[1024];
    uint64_t identity = (uint64_t)getpid();
    for (size_t i = read_text("/proc/sys/kernel/random/boot_id", text, sizeof text); i--;)
        identity = identity * 31 + (uint8_t)text[i];
    read_text("/proc/self/stat", text, sizeof text);
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START_TIME; i++)
        field = strchr(field + 1, ' ');
    return identity + (field ? strtoull(field, NULL, 10) << 24 : 0);
}

int pool_create_in_file(struct pool *pool, struct pool_shape shape, int fd, const char *path,
                        uint64_t reserve)
{
    uint64_t backed = MIN(shape.arena_start + reserve + BLOCK_RESERVE, shape.capacity);
    struct stat file;
    struct statfs disk;
    /* Or rewriting a reserved page would take new space. */
    if (!fstatfs(fd, &disk) && disk.f_type == BTRFS_SUPER_MAGIC)
        ioctl(fd, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL});
    int error = fstat(fd, &file) ? -errno : reserve_disk(fd, 0, backed);
    if (error)
        return error;
    /* A ring gets its whole size now, if only as a hole: later we may lack the right to open it. */
    uint64_t sized =
        shape.arena_start + (uint64_t)shape.chunk_count * shape.chunk_size + BLOCK_RESERVE;
    if (!(shape.flags & POOL_WRAPS) || sized <= backed || sized > output_size_limit() ||
        ftruncate(fd, (off_t)sized))
        sized = 0;
    if ((error = pool_format(pool, shape, sparse_map(shape.capacity, fd), backed)))
        return error;
    pool->header->sized = sized;
    pool->header->creator = process_identity();
    pool->path = path;
    pool->device = file.st_dev;
    pool->inode = file.st_ino;
    return 0;
}

/* Opens the file anew, as the program may close any descriptor that we keep. */
bool pool_grow_file(struct pool *pool, uint64_t start, uint64_t end)
{
    uint64_t backed = atomic_load(&pool->header->backed);
    if (end <= backed)
        return true;
    if (end <= pool->header->sized)
        return pool_populate((char *)pool->header + start, end - start);
    int fd = pool->path ? open(pool->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    uint64_t wanted = MIN(end + MIN(backed, GROWTH_MAX), pool->shape.capacity);
    wanted = MAX(end, MIN(wanted, output_size_limit()));
    struct stat file;
    bool grown = !fstat(fd, &file) && file.st_dev == pool->device && file.st_ino == pool->inode &&
                 output_room(fd) >= wanted - backed && !reserve_disk(fd, backed, wanted);
    close(fd);
    while (grown && backed < wanted &&
           !atomic_compare_exchange_weak(&pool->header->backed, &backed, wanted))
        continue;
    return grown;
}

int pool_open_file(struct pool *pool, int fd)
{
    struct stat file;
    if (fstat(fd, &file))
        return -errno;
    size_t size = (size_t)file.st_size;
    struct pool_header *header = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return -errno;
    if (!pool_is_sound(header, size)) {
        munmap(header, size);
        return -EBADMSG;
    }
    *pool = (struct pool){.header = header, .shape = header->shape};
    pool->shape.capacity = size;
    return 0;
}

bool pool_file_is_own(const char *path)
{
    struct pool pool = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    pool_open_file(&pool, fd);
    close(fd);
    if (!pool.header)
        return false;
    bool own = pool.header->creator == process_identity();
    pool_unmap(&pool);
    return own;
}
