#include "fdr/pool/pool.h"

#include "fdr/base/output.h"
#include "fdr/base/process.h"
#include "fdr/base/sparse.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The largest page of either CPU. */
enum { PAGE = 64 << 10 };
enum { RING_CHUNKS = 2048, DRAINED_CHUNK_SIZE = 64 << 10, DRAINED_CHUNKS = 8192 };
enum { FEWEST_CHUNKS = 64, ENDLESS_CHUNKS = 1 << 18 };

#define BLOCK_ROOM (1ULL << 30)

static uint32_t arena_start(uint32_t chunk_count)
{
    return (uint32_t)roundup(sizeof(struct pool_header) + chunk_count * sizeof(struct pool_chunk),
                             PAGE);
}

static struct pool_shape with_room(struct pool_shape shape, uint64_t block_room)
{
    shape.arena_start = arena_start(shape.chunk_count);
    shape.capacity =
        shape.arena_start + (uint64_t)shape.chunk_count * shape.chunk_size + block_room;
    return shape;
}

struct pool_shape pool_shape_for(uint64_t ring_size, uint32_t flags)
{
    return pool_shape_with_chunks(ring_size, flags, 0);
}

struct pool_shape pool_shape_with_chunks(uint64_t ring_size, uint32_t flags, uint64_t wanted_size)
{
    struct pool_shape shape = {flags, DRAINED_CHUNK_SIZE,
                               flags & POOL_DRAINED ? DRAINED_CHUNKS : ENDLESS_CHUNKS, 0, 0};
    if (ring_size) {
        shape.flags |= POOL_WRAPS;
        shape.chunk_size = POOL_CHUNK_MIN;
        while (shape.chunk_size < POOL_CHUNK_MAX &&
               ring_size / shape.chunk_size / 2 >=
                   (shape.chunk_size < wanted_size ? FEWEST_CHUNKS : RING_CHUNKS))
            shape.chunk_size *= 2;
        shape.chunk_count = (uint32_t)MAX(ring_size / shape.chunk_size, 2);
    }
    /* Under a limit on address space or data, most of it is the program's. */
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    uint64_t share = MIN(space.rlim_cur, data.rlim_cur) / 16;
    if (!ring_size)
        shape.chunk_count = (uint32_t)MAX(MIN(shape.chunk_count, share / shape.chunk_size), 2);
    return with_room(shape, roundup(MIN(BLOCK_ROOM, share), PAGE));
}

int pool_create(struct pool *pool, struct pool_shape shape, int fd, uint64_t backed)
{
    struct pool_header *header = sparse_map(shape.capacity, fd);
    if (header == MAP_FAILED)
        return -errno;
    *pool = (struct pool){header, (uint8_t *)header, shape, shape.capacity, 0, NULL};
    header->version = POOL_VERSION;
    header->shape = shape;
    header->arena.end = shape.arena_start;
    header->arena.backed = backed;
    header->recorder.stalled_round = UINT32_MAX;
    header->members.pid_space = process_pid_space(0);
    header->ring_file.token = process_random();
    /* Last, so that a process that is killed before leaves a blank file and not a damaged one. */
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(header->magic, POOL_MAGIC, sizeof header->magic);
    return 0;
}

/* A quarter of what is left is for blocks. The count is 0 if not even the header fits. */
static struct pool_shape shrunk_to(struct pool_shape shape, uint64_t size)
{
    uint64_t start = arena_start((uint32_t)MIN(shape.chunk_count, size / POOL_CHUNK_MIN));
    uint64_t room = size > start ? size - start : 0, for_chunks = room - room / 4;
    if ((uint64_t)shape.chunk_count * shape.chunk_size > for_chunks) {
        while (shape.chunk_size > POOL_CHUNK_MIN && for_chunks / shape.chunk_size < FEWEST_CHUNKS)
            shape.chunk_size /= 2;
        shape.chunk_count = (uint32_t)MIN(shape.chunk_count, for_chunks / shape.chunk_size);
    }
    shape = with_room(shape, 0);
    shape.capacity = size;
    return shape;
}

int pool_create_in_memory(struct pool *pool, struct pool_shape shape)
{
    if (shape.capacity > output_size_limit())
        shape = shrunk_to(shape, output_size_limit() / PAGE * PAGE);
    if (shape.chunk_count < 2)
        return -EFBIG;
    int fd = memfd_create(POOL_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    int error = ftruncate(fd, (off_t)shape.capacity) || fchmod(fd, 0600)
                    ? -errno
                    : pool_create(pool, shape, fd, shape.capacity);
    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    if (error)
        close(fd);
    return error ? error : fd;
}

static bool is_sound(struct pool_shape shape, uint64_t size)
{
    return shape.chunk_size >= POOL_CHUNK_MIN && shape.chunk_size <= POOL_CHUNK_MAX &&
           shape.chunk_size % POOL_CHUNK_MIN == 0 && shape.chunk_count &&
           shape.chunk_count <= ENDLESS_CHUNKS &&
           shape.arena_start == arena_start(shape.chunk_count) && shape.arena_start <= size &&
           shape.arena_start <= shape.capacity &&
           shape.capacity <= with_room(shape, BLOCK_ROOM + PAGE).capacity;
}

int pool_open(struct pool *pool, int fd)
{
    struct {
        char magic[8];
        uint32_t version;
        struct pool_shape shape;
    } start;
    _Static_assert(sizeof start == offsetof(struct pool_header, clock), "it is the header's start");
    struct stat file;
    if (fstat(fd, &file))
        return -errno;
    if (pread(fd, &start, sizeof start, 0) != sizeof start ||
        memcmp(start.magic, POOL_MAGIC, sizeof start.magic) != 0 || start.version != POOL_VERSION ||
        !is_sound(start.shape, (uint64_t)file.st_size))
        return -EBADMSG;
    uint64_t size = MIN((uint64_t)file.st_size, start.shape.capacity);
    void *memory = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY
                       ? mmap(NULL, start.shape.capacity = size, PROT_READ, MAP_SHARED, fd, 0)
                       : sparse_map(start.shape.capacity, fd);
    if (memory == MAP_FAILED)
        return -errno;
    *pool = (struct pool){memory, memory, start.shape, size, 0, NULL};
    return 0;
}

static void replace_with_zeros(void *start, size_t size)
{
    void *zeros = size ? sparse_map(size, SPARSE_ZEROS) : MAP_FAILED;
    if (zeros != MAP_FAILED &&
        mremap(zeros, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
        munmap(zeros, size);
}

void pool_discard_arena(struct pool *pool, bool keeps_addresses)
{
    uint64_t start = pool->shape.arena_start;
    uint64_t kept = roundup(MAX(keeps_addresses ? pool->header->arena.end : 0, start), PAGE);
    if (kept < pool->shape.capacity) {
        munmap(pool->bytes + kept, pool->shape.capacity - kept);
        pool->limit = pool->shape.capacity = kept;
    }
    replace_with_zeros(pool->bytes + start, pool->shape.capacity - start);
}

void pool_discard_header(struct pool *pool)
{
    replace_with_zeros(pool->header, pool->shape.arena_start);
}

void pool_unmap(struct pool *pool)
{
    munmap(pool->bytes, pool->shape.capacity);
    if (pool->bytes != (uint8_t *)pool->header)
        munmap(pool->header, pool->shape.arena_start);
    pool->header = NULL;
}

/* Whether writing these bytes cannot fail for want of disk space. */
static bool reserve(struct pool *pool, uint64_t start, uint64_t end)
{
    const struct arena_section *arena = &pool->header->arena;
    if (end <= MIN(arena->backed, pool->limit))
        return true;
    if (end <= MIN(arena->sized, pool->limit))
        return pool_populate(pool->bytes + start, end - start);
    return pool->grow && pool->grow(pool, end) && end <= pool->limit;
}

uint64_t pool_allocate(struct pool *pool, uint64_t size)
{
    /* Chunks get whole cache lines, so that threads share none. */
    uint64_t alignment = size >= POOL_CHUNK_MIN ? 128 : 8, capacity = pool->shape.capacity;
    uint64_t start, end = pool->header->arena.end;
    do {
        start = roundup(end, alignment);
        if (start < pool->shape.arena_start || start > capacity || size > capacity - start ||
            !reserve(pool, start, start + size))
            return 0;
    } while (!atomic_compare_exchange_weak(&pool->header->arena.end, &end, start + size));
    return start;
}

bool pool_populate(void *bytes, size_t size)
{
    size_t misalignment = (uintptr_t)bytes % (size_t)getpagesize();
    return !madvise((char *)bytes - misalignment, size + misalignment, MADV_POPULATE_WRITE) ||
           errno != EFAULT;
}

void *pool_at(const struct pool *pool, uint64_t offset, uint64_t size)
{
    uint64_t limit = atomic_load_explicit(&pool->limit, memory_order_relaxed);
    bool inside = offset && offset % 8 == 0 && offset <= limit && size <= limit - offset;
    return inside ? pool->bytes + offset : NULL;
}
