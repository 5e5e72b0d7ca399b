#include "fdr/pool/files/store.h"

#include "fdr/base/output.h"
#include "fdr/pool/files/earlier.h"
#include "fdr/pool/files/link.h"

#include <errno.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BLOCK_RESERVE (128ULL << 10)
#define GROWTH_MAX (32ULL << 20)

enum { OTHER_NAMES = 10000, CREATE_TRIES = 100 };

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void store_close(struct store *store)
{
    close_once(&store->pool_fd);
    close_once(&store->presence_fd);
    close_once(&store->output_fd);
}

static bool is_ring(const struct store *store, const struct stat *file)
{
    return file->st_dev == store->device && file->st_ino == store->inode;
}

static bool find_ring(const struct store *store, char ring[PATH_MAX])
{
    struct stat file;
    return store->has_ring_file && output_ring_name(ring, store->path) && !lstat(ring, &file) &&
           is_ring(store, &file);
}

int store_reopen(const struct store *store)
{
    char path[PATH_MAX];
    struct stat file;
    if (!find_ring(store, path))
        snprintf(path, sizeof path, "/proc/self/fd/%d", store->pool_fd);
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    if (!fstat(fd, &file) && is_ring(store, &file))
        return fd;
    close(fd);
    return -ESTALE;
}

int store_new_presence(const struct store *store)
{
    int fd = store_reopen(store);
    while (fd >= 0 && flock(fd, LOCK_SH) && errno == EINTR)
        continue;
    return fd;
}

bool store_has_users(const struct store *store)
{
    int fd = store_reopen(store);
    if (fd < 0)
        return fd != -ENOENT;
    bool has_users = link_has_users(fd);
    close(fd);
    return has_users;
}

/* Reserving first makes a full disk an error here instead of a SIGBUS in the program. */
static int reserve_disk(int fd, uint64_t from, uint64_t to)
{
    if (to > output_size_limit())
        return -EFBIG;
    return output_room(fd) < to - from ? -ENOSPC
                                       : -posix_fallocate(fd, (off_t)from, (off_t)(to - from));
}

bool store_grow(const struct store *store, struct pool *pool, uint64_t size)
{
    int fd = size <= pool->shape.capacity ? store_reopen(store) : -1;
    if (fd < 0)
        return false;
    _Atomic uint64_t *shared = &pool->header->arena.backed;
    uint64_t backed = *shared;
    backed = MIN(backed, pool->limit);
    uint64_t wanted = MIN(size + MIN(size / 8, GROWTH_MAX), pool->shape.capacity);
    wanted = MAX(size, MIN(wanted, output_size_limit()));
    bool grown = size <= backed || !reserve_disk(fd, backed, wanted);
    close(fd);
    if (!grown || size <= backed)
        return grown;
    pool->limit = MAX(pool->limit, wanted);
    for (backed = *shared;
         backed < wanted && !atomic_compare_exchange_weak(shared, &backed, wanted);)
        continue;
    return true;
}

static int identify(struct store *store, int fd)
{
    struct stat file;
    store->pool_fd = fd;
    if (fstat(fd, &file))
        return -errno;
    store->device = file.st_dev;
    store->inode = file.st_ino;
    return 0;
}

int store_adopt(struct store *store, int pool_fd)
{
    char ring[PATH_MAX];
    int error = identify(store, pool_fd);
    store->has_ring_file = true;
    store->has_ring_file = find_ring(store, ring);
    return error;
}

/* Makes the empty ring, and is present in it. */
static int take_ring_name(struct store *store)
{
    char ring[PATH_MAX];
    output_ring_name(ring, store->path);
    for (int tries = 0; tries < CREATE_TRIES; tries++) {
        int error = earlier_settle_ring(store->path);
        if (error)
            return error;
        int fd = open(ring, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 && errno != EEXIST)
            return -errno;
        if (fd < 0)
            continue;
        store->has_ring_file = true;
        if (!(error = identify(store, fd)) && (store->presence_fd = store_new_presence(store)) < 0)
            error = store->presence_fd;
        if (error) {
            store_cancel(store);
            return error;
        }
        /* Until it was locked, another process could take it for a dead one's. */
        if (output_still_named(fd, ring))
            return 0;
        store_close(store);
        store->has_ring_file = false;
    }
    return -EBUSY;
}

static int fill_ring(struct store *store, struct pool *pool, const struct store_request *request)
{
    struct pool_shape shape = request->shape;
    uint64_t whole = MIN(shape.arena_start + pool_ring_size(shape) + BLOCK_RESERVE, shape.capacity);
    uint64_t backed = request->grows_on_need ? shape.arena_start : whole;
    struct statfs disk;
    int fd = store->pool_fd;
    /* Or rewriting a reserved page would take new space. */
    if (!fstatfs(fd, &disk) && disk.f_type == BTRFS_SUPER_MAGIC)
        ioctl(fd, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL});
    int error = reserve_disk(fd, 0, backed);
    if (error)
        return error;
    /* A ring gets its whole size now, if only as a hole: later we may lack the right to open it. */
    uint64_t sized = whole <= output_size_limit() && !ftruncate(fd, (off_t)whole) ? whole : backed;
    if ((error = pool_create(pool, shape, fd, backed)))
        return error;
    pool->header->arena.sized = sized;
    pool->limit = sized;
    return 0;
}

static int use_memory(struct store *store, struct pool *pool, struct pool_shape shape)
{
    int fd = pool_create_in_memory(pool, shape);
    if (fd < 0)
        return fd;
    identify(store, fd);
    store->presence_fd = store_new_presence(store);
    return 0;
}

/* No ring is made beside /dev/null, nor beside what output_create() will refuse. */
static bool may_have_ring(const char *path)
{
    struct stat file;
    return stat(path, &file) || S_ISREG(file.st_mode);
}

static int open_at_path(struct store *store, struct pool *pool, const struct store_request *request)
{
    int error = 0;
    pool->header = NULL;
    if (request->shape.flags & POOL_DRAINED) {
        error = earlier_settle_ring(store->path);
    } else if (may_have_ring(store->path) && !(error = take_ring_name(store)) &&
               (error = fill_ring(store, pool, request))) {
        store_cancel(store);
        if (request->may_use_memory && error != -ENOMEM) {
            store->ring_error = error;
            error = 0;
        }
    }
    if (!error && !store->has_ring_file)
        error = use_memory(store, pool, request->shape);
    if (error)
        return error;
    earlier_keep_crash(store->path);
    store->output_fd = output_create(store->path);
    error = MIN(store->output_fd, 0);
    if (!error && store->has_ring_file)
        error = link_write(pool, store->output_fd, store->path);
    if (error) {
        pool_unmap(pool);
        store_cancel(store);
    }
    return error;
}

int store_open(struct store *store, struct pool *pool, const struct store_request *request)
{
    char output[PATH_MAX];
    *store = (struct store){.pool_fd = -1, .presence_fd = -1, .output_fd = -1};
    if (!request->output)
        return use_memory(store, pool, request->shape);
    if (!output_absolute(output, request->output))
        return -ENAMETOOLONG;
    memcpy(store->path, output, PATH_MAX);
    int error = open_at_path(store, pool, request);
    for (int number = 2; error == -EBUSY && request->takes_other_name && number < OTHER_NAMES;
         number++) {
        char infix[16];
        snprintf(infix, sizeof infix, "%d", number);
        error = output_name_with(store->path, output, infix) ? open_at_path(store, pool, request)
                                                             : -ENAMETOOLONG;
    }
    if (error && error != -ENOMEM && request->output_may_be_bad)
        return use_memory(store, pool, request->shape);
    return error;
}

/* Whether replacing the file at the output's path would lose nothing. */
static bool output_is_own(const struct store *store, const struct pool *pool)
{
    struct stat file;
    const struct ring_file_section *noted = &pool->header->ring_file;
    return (store->has_ring_file && link_stands_at(store->path)) ||
           (!lstat(store->path, &file) && S_ISREG(file.st_mode) &&
            (!file.st_size ||
             (file.st_ino == noted->output_inode && (uint64_t)file.st_size == noted->output_size)));
}

/* The draft becomes the output, and `output_fd` follows it if the caller keeps that open. */
static int publish(struct store *store, struct pool *pool, struct output_draft *draft, int error)
{
    char ring[PATH_MAX];
    /* If the ring was deleted, a later recording may have the name by now. */
    bool is_ours = find_ring(store, ring) || !output_has_users(store->path);
    int fd = dup(draft->fd);
    if (!error && is_ours && draft->name[0] && !output_is_own(store, pool)) {
        /* It may be our own file, which someone has written over. */
        flock(store->output_fd, LOCK_UN);
        error = output_set_aside(store->path);
    }
    error = output_publish(draft, error, is_ours);
    if (!error && fd >= 0)
        link_note_output(pool, fd);
    if (!error && store->output_fd >= 0) {
        close(store->output_fd);
        store->output_fd = fd;
    } else {
        close_once(&fd);
    }
    return error;
}

int store_save(struct store *store, struct pool *pool, struct save_request request,
               struct log_totals *totals)
{
    struct output_draft draft;
    int error = output_draft(&draft, store->path);
    return error ? error : publish(store, pool, &draft, pool_save(pool, draft.fd, request, totals));
}

int store_link(struct store *store, struct pool *pool)
{
    char ring[PATH_MAX];
    struct output_draft draft;
    if (!find_ring(store, ring) || !output_is_own(store, pool))
        return -EEXIST;
    int error = output_draft(&draft, store->path);
    return error ? error : publish(store, pool, &draft, link_write(pool, draft.fd, store->path));
}

void store_end(struct store *store, bool is_only_copy)
{
    char ring[PATH_MAX];
    if (!find_ring(store, ring))
        return;
    if (!is_only_copy)
        unlink(ring);
    else if (link_stands_at(store->path))
        rename(ring, store->path);
}

void store_cancel(struct store *store)
{
    char ring[PATH_MAX];
    bool has_link = store->output_fd >= 0 || (store->pool_fd < 0 && find_ring(store, ring));
    if (has_link && link_stands_at(store->path))
        unlink(store->path);
    store_end(store, false);
    store_close(store);
    store->has_ring_file = false;
}
