#include "fdr/pool/log/recover.h"

#include "fdr/base/output.h"
#include "fdr/pool/log/pieces.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool fdr_is_ring(const void *start, size_t size)
{
    return size >= strlen(POOL_MAGIC) && !memcmp(start, POOL_MAGIC, strlen(POOL_MAGIC));
}

int fdr_recover(int ring_fd, int log_fd)
{
    struct pool pool;
    int error = pool_open_file(&pool, ring_fd);
    if (error)
        return error;
    struct save_request request = {.way = output_in_use(ring_fd) ? SNAPSHOT_COPY : SNAPSHOT_STILL,
                                   .recovered = true};
    error = pool_save(&pool, log_fd, &request, &(struct log_totals){0});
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
