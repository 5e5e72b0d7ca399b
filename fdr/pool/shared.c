/* A pool that `luge record` shares with a tree of processes. */
#include "fdr/pool/private.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* System V memory has no path to guess and no descriptor for a daemon to close, and it is freed
 * with its last user. */
int pool_create_shared(struct pool *pool, struct pool_shape shape, char *address)
{
    int id = shmget(IPC_PRIVATE, shape.capacity, IPC_CREAT | SHM_NORESERVE | 0600);
    if (id < 0)
        return -errno;
    int error = pool_format(pool, shape, shmat(id, NULL, 0), shape.capacity);
    shmctl(id, IPC_RMID, NULL);
    if (error)
        return error;
    if (getrandom(&pool->header->token, sizeof pool->header->token, GRND_INSECURE) < 0)
        pool->header->token = ticks_now();
    snprintf(address, POOL_ADDRESS_SIZE, "%d:%" PRIx64, id, pool->header->token);
    return 0;
}

int pool_attach(struct pool *pool, const char *address)
{
    char *rest;
    int id = (int)strtol(address, &rest, 10);
    struct shmid_ds status;
    if (*rest != ':' || shmctl(id, IPC_STAT, &status))
        return *rest == ':' ? -errno : -EINVAL;
    struct pool_header *header = shmat(id, NULL, 0);
    if (header == MAP_FAILED)
        return -errno;
    /* The token tells our memory from a later segment with the same id. */
    if (!pool_is_sound(header, status.shm_segsz) || header->shape.capacity != status.shm_segsz ||
        header->token != strtoull(rest + 1, NULL, 16)) {
        shmdt(header);
        return -EINVAL;
    }
    return pool_adopt(pool, header->shape, header);
}

unsigned long pool_attachments(const char *address)
{
    struct shmid_ds status;
    return shmctl((int)strtol(address, NULL, 10), IPC_STAT, &status) ? 0 : status.shm_nattch;
}

uint64_t pool_pid_space(void)
{
    struct stat space;
    return stat("/proc/self/ns/pid", &space) ? 0 : space.st_ino;
}
