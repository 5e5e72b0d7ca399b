#include "fdr/pool/files/recover.h"

#include "fdr/pool/clock.h"
#include "fdr/pool/files/format1.h"
#include "fdr/pool/files/link.h"
#include "fdr/pool/members.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool fdr_is_ring(const void *start, size_t size)
{
    return size >= strlen(POOL_MAGIC) && !memcmp(start, POOL_MAGIC, strlen(POOL_MAGIC));
}

int pool_save_as_visitor(struct pool *pool, int fd, struct save_request request,
                         struct log_totals *totals)
{
    /* A recorder that cannot see this process takes it for dead, and lifts its pins. */
    enum { TRIES = 3 };
    int error = -ESTALE;
    for (int tries = 1; error == -ESTALE && tries <= TRIES; tries++) {
        pool->image = tries < TRIES ? members_add_visitor(pool) : 0;
        if (tries > 1 && ftruncate(fd, 0))
            return -errno;
        error = pool_save(pool, fd, request, totals);
        members_remove(pool, pool->image);
    }
    return error;
}

int fdr_recover(int ring_fd, int log_fd)
{
    struct pool pool;
    int error = pool_open(&pool, ring_fd);
    if (error == -EBADMSG)
        error = pool_open_format1(&pool, ring_fd);
    if (error)
        return error;
    pool_follow_clock(&pool);
    struct save_request request = {.is_still = !link_has_users(ring_fd), .recovered = true};
    struct log_totals totals;
    bool may_write = (fcntl(ring_fd, F_GETFL) & O_ACCMODE) == O_RDWR;
    error = !request.is_still && may_write ? pool_save_as_visitor(&pool, log_fd, request, &totals)
                                           : pool_save(&pool, log_fd, request, &totals);
    pool_unmap(&pool);
    return error;
}

const char *fdr_open_ring(struct fdr_log *log, int ring_fd)
{
    int fd = fdr_temporary_file();
    int error = fd < 0 ? -errno : fdr_recover(ring_fd, fd);
    close(ring_fd);
    *log = (struct fdr_log){.fd = fd};
    if (error == -EBADMSG)
        return "it is a ring that is damaged or cut short, or from another version of Luge";
    if (error)
        return "its ring cannot be copied; set TMPDIR to a folder with room for it";
    const char *failure = fdr_open(log, fd);
    log->was_ring = true;
    return failure;
}
