#include "fdr/pool/members.h"

#include "fdr/base/hash.h"
#include "fdr/base/process.h"
#include "fdr/pool/naming.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

uint32_t members_space_of(const struct pool *pool, pid_t pid)
{
    uint64_t space = process_pid_space(pid);
    if (!space)
        return SPACE_UNKNOWN;
    return space == pool->header->members.pid_space
               ? SPACE_HOME
               : 1 + (uint32_t)(hash_word(0, space) % (SPACE_UNKNOWN - 1));
}

uint32_t members_new_image(struct pool *pool)
{
    return POOL_NAMING_LIMIT +
           pool->header->members.last_image++ % (UINT32_MAX - POOL_NAMING_LIMIT);
}

uint32_t members_add(struct pool *pool, pid_t pid, uint32_t space)
{
    for (uint32_t tries = 0; tries < POOL_MEMBERS; tries++) {
        union member_identity identity = {
            .pid = (uint32_t)pid, .space = space, .image = members_new_image(pool)};
        struct pool_member *member = members_place(pool, identity.image);
        if (atomic_compare_exchange_strong(&member->identity, &(uint64_t){0}, identity.word)) {
            member->order = 0;
            return identity.image;
        }
    }
    return 0;
}

uint32_t members_add_visitor(struct pool *pool)
{
    return members_add(pool, getpid(), members_space_of(pool, 0));
}

void members_remove(struct pool *pool, uint32_t image)
{
    struct pool_member *member = members_place(pool, image);
    union member_identity identity = member_identity(member);
    if (image && identity.image == image)
        atomic_compare_exchange_strong(&member->identity, &identity.word, 0);
}

void members_remove_pid(struct pool *pool, pid_t pid)
{
    FOR_EACH_MEMBER(member, pool) {
        union member_identity identity = member_identity(member);
        if (identity.space == SPACE_HOME && identity.pid == pid)
            members_remove(pool, identity.image);
    }
}

uint32_t members_remove_dead(struct pool *pool, uint32_t space)
{
    uint32_t left = 0;
    FOR_EACH_MEMBER(member, pool) {
        union member_identity identity = member_identity(member);
        /* Equal hashes do not prove that two namespaces are one. */
        bool is_visible = identity.space == space && space == SPACE_HOME && identity.pid;
        if (is_visible && kill((pid_t)identity.pid, 0) && errno == ESRCH)
            atomic_compare_exchange_strong(&member->identity, &identity.word, 0);
        else
            left++;
    }
    return left;
}
