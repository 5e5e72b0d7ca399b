/* The processes that use a pool. All that one holds there is marked with its image, and is freed
 * once it is no member any more, at whatever instant it was killed. Async-signal-safe. */
#ifndef FDR_POOL_MEMBERS_H
#define FDR_POOL_MEMBERS_H

#include "fdr/pool/pool.h"

#include <sys/types.h>

/* Pid namespaces: that of the pool's creator, one that is unknown, or a hash of any other. */
enum { SPACE_HOME = 0, SPACE_UNKNOWN = 1023 };

union member_identity {
    uint64_t word;
    struct {
        uint32_t pid : 22;
        uint32_t space : 10;
        uint32_t image;
    };
};

/* `pid` 0 is this process. */
uint32_t members_space_of(const struct pool *pool, pid_t pid);

/* Makes the process a member, and returns its new image; 0 if all places are taken. */
uint32_t members_add(struct pool *pool, pid_t pid, uint32_t space);

/* The same for this process, which only reads the pool or gives orders. */
uint32_t members_add_visitor(struct pool *pool);

/* An image for a process that writes through another's membership. */
uint32_t members_new_image(struct pool *pool);

static inline struct pool_member *members_place(const struct pool *pool, uint32_t image)
{
    return &pool->header->members.places[image % POOL_MEMBERS];
}

static inline union member_identity member_identity(const struct pool_member *member)
{
    return (union member_identity){atomic_load(&member->identity)};
}

static inline bool members_have(const struct pool *pool, uint32_t image)
{
    return member_identity(members_place(pool, image)).image == image;
}

#define FOR_EACH_MEMBER(member, pool)                                          \
    for (struct pool_member * (member) = (pool)->header->members.places;       \
         (member) < (pool)->header->members.places + POOL_MEMBERS; (member)++) \
        if (atomic_load_explicit(&(member)->identity, memory_order_relaxed))

/* The process must be unable to write to its chunks by now. */
void members_remove(struct pool *pool, uint32_t image);

/* For a process of the home namespace that has called exec. */
void members_remove_pid(struct pool *pool, pid_t pid);

/* Removes those that have died, as far as the caller can tell from its pid namespace `space`.
 * Returns how many are left. */
uint32_t members_remove_dead(struct pool *pool, uint32_t space);

#endif
