#include "runtime/event/values/descriptors.h"

#include "runtime/event/kernel.h"
#include "runtime/event/values/peek.h"

#include <fcntl.h>

#define FOLDER "/proc/thread-self/fd/"

enum { PLACES = 2048, KEPT_NAME_MAX = 32, DIGITS_MAX = 10 };

struct place {
    _Atomic uint32_t version; /* Odd during a write. A change of the descriptor adds 2. */
    _Atomic uint32_t valid_version, valid_round;
    _Atomic int32_t fd;
    _Atomic uint64_t since;
    _Atomic uint64_t size;
    char name[KEPT_NAME_MAX];
};

/* A forked child has the same descriptors, and keeps them. */
static struct place places[PLACES];
static _Atomic uint32_t round_of_all = 1;
static _Atomic uint64_t kept_ticks;

static struct place *place_of(int fd)
{
    return &places[(unsigned)fd % PLACES];
}

void descriptor_changes(int fd)
{
    place_of(fd)->version += 2;
}

void descriptors_change(void)
{
    round_of_all++;
}

void descriptors_keep_for(uint64_t ticks)
{
    kept_ticks = ticks;
    descriptors_change();
}

static size_t ask_kernel(int fd, char *to, size_t size)
{
    char link[sizeof FOLDER + DIGITS_MAX], *start = link + sizeof link;
    *--start = '\0';
    do
        *--start = (char)('0' + fd % 10);
    while (fd /= 10);
    copy_bytes(start -= sizeof FOLDER - 1, FOLDER, sizeof FOLDER - 1);
    long result = call_kernel(
        &(struct kernel_call){SYS_readlinkat, {AT_FDCWD, (long)start, (long)to, (long)size, 0, 0}});
    return result > 0 ? (size_t)result : 0;
}

/* `version` and `round` are from before the name was asked for. */
static void keep(int fd, uint32_t version, uint32_t round, const char *name, size_t size,
                 uint64_t now)
{
    struct place *place = place_of(fd);
    if (version % 2 || !atomic_compare_exchange_strong(&place->version, &version, version + 1))
        return;
    atomic_thread_fence(memory_order_release);
    POKE(place->valid_version, version + 2);
    POKE(place->valid_round, round);
    POKE(place->fd, fd);
    POKE(place->since, now);
    POKE(place->size, size);
    copy_bytes(place->name, name, size);
    place->version++;
}

size_t descriptor_path(int fd, char *to, size_t size, uint64_t now)
{
    /* A vfork child has descriptors of its own. */
    if (!now || self.vforked)
        return ask_kernel(fd, to, size);
    struct place *place = place_of(fd);
    uint32_t version = place->version, round = round_of_all;
    if (PEEK(place->valid_version) == version && PEEK(place->valid_round) == round &&
        PEEK(place->fd) == fd && now - PEEK(place->since) < PEEK(kept_ticks)) {
        size_t kept_size = PEEK(place->size);
        copy_bytes(to, place->name, kept_size);
        atomic_thread_fence(memory_order_acquire);
        if (PEEK(place->version) == version)
            return kept_size;
    }
    size = ask_kernel(fd, to, size);
    if (size && size <= KEPT_NAME_MAX && *to != '/')
        keep(fd, version, round, to, size, now);
    return size;
}
