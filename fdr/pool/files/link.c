#include "fdr/pool/files/link.h"

#include "fdr/base/bytes.h"
#include "fdr/base/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPLANATION                                                                               \
    "This stands for a recording that has not ended in order. Its calls are in the file below,\n" \
    "which luge commands read in its place. `luge convert -f raw` makes a log of them.\n"

enum { TOKEN_DIGITS = 16, HEAD_SIZE = sizeof LINK_MAGIC + TOKEN_DIGITS + sizeof EXPLANATION };

void link_note_output(struct pool *pool, int fd)
{
    struct stat file;
    if (fstat(fd, &file))
        return;
    pool->header->ring_file.is_saved = false;
    pool->header->ring_file.output_inode = file.st_ino;
    pool->header->ring_file.output_size = (uint64_t)file.st_size;
}

int link_write(struct pool *pool, int fd, const char *output)
{
    char ring[PATH_MAX], text[HEAD_SIZE + PATH_MAX + 1];
    output_ring_name(ring, output);
    int size = snprintf(text, sizeof text, LINK_MAGIC " %016" PRIx64 "\n" EXPLANATION "%s\n",
                        pool->header->ring_file.token, ring);
    ssize_t written = pwrite(fd, text, (size_t)size, 0);
    if (written != size)
        return written < 0 ? -errno : -ENOSPC;
    link_note_output(pool, fd);
    return 0;
}

bool link_stands_at(const char *path)
{
    char magic[sizeof LINK_MAGIC - 1];
    int fd = open(path, O_RDONLY | OPEN_PLAINLY);
    if (fd < 0)
        return errno == ENOENT;
    struct stat file;
    bool is_link = !fstat(fd, &file) && S_ISREG(file.st_mode) &&
                   (!file.st_size || (read(fd, magic, sizeof magic) == sizeof magic &&
                                      !memcmp(magic, LINK_MAGIC, sizeof magic)));
    close(fd);
    return is_link;
}

/* A link knows its ring by the token. Any other file has to be the one that the ring knows. */
static int open_ring(const char *ring, const uint64_t *token, const struct stat *output)
{
    int fd = open(ring, O_RDWR | OPEN_PLAINLY);
    if (fd < 0 && (fd = open(ring, O_RDONLY | OPEN_PLAINLY)) < 0)
        return errno == EACCES && token ? -EACCES : -ENOENT;
    struct {
        uint64_t token, inode, size, is_saved;
    } found;
    _Static_assert(sizeof found == sizeof(struct ring_file_section), "it is that section");
    if (pread(fd, &found, sizeof found, offsetof(struct pool_header, ring_file)) == sizeof found &&
        (token ? found.token == *token
               : !found.is_saved && found.inode == output->st_ino &&
                     (!output->st_size || found.size == (uint64_t)output->st_size)))
        return fd;
    close(fd);
    return -ENOENT;
}

int link_follow(const char *path, int fd)
{
    char text[HEAD_SIZE + PATH_MAX + 1] = "", real[PATH_MAX] = "", ring[2 * PATH_MAX];
    struct stat file;
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    if (fstat(fd, &file))
        return -errno;
    bool has_name = realpath(path, real);
    if (size <= HEAD_SIZE || !starts_with(text, LINK_MAGIC))
        return has_name && output_ring_name(ring, real) ? open_ring(ring, NULL, &file) : -ENOENT;
    uint64_t token = strtoull(text + sizeof LINK_MAGIC, NULL, 16);
    text[size - 1] = '\0';
    /* Beside the link first: the folder may have been copied, or be mounted elsewhere. */
    const char *written = text + HEAD_SIZE;
    snprintf(ring, sizeof ring, "%.*s%.4000s", (int)(basename(real) - real), real,
             basename(written));
    int ring_fd = open_ring(ring, &token, &file);
    if (ring_fd == -ENOENT)
        ring_fd = open_ring(written, &token, &file);
    return ring_fd == -ENOENT ? -ESTALE : ring_fd;
}

static const struct flock first_byte = {.l_type = F_WRLCK, .l_len = 1};

bool link_lock_for_recorder(int ring_fd)
{
    return !fcntl(ring_fd, F_OFD_SETLK, &first_byte);
}

bool link_has_recorder(int ring_fd)
{
    struct flock lock = first_byte;
    return !fcntl(ring_fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

bool link_has_users(int ring_fd)
{
    bool has_users = !output_lock(ring_fd, LOCK_EX);
    flock(ring_fd, LOCK_UN);
    return has_users;
}
