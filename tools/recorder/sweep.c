#include "tools/recorder/sweep.h"

#include "tools/recorder/processes.h"

#include <sys/param.h>

#define FIRST_LOOK_NS (20 * NS_PER_MS)
#define RAREST_LOOK_NS (120 * NS_PER_SECOND)
/* A reader from outside our namespace cannot be seen, and gets this long for its snapshot. */
#define SNAPSHOT_NS (20 * NS_PER_SECOND)

/* By place. */
static struct look {
    uint32_t image;
    bool lacked_pool;
    uint64_t first, next;
} looks[POOL_MEMBERS];

static enum sighting look_at(struct finder *finder, union member_identity identity, ino_t inode)
{
    pid_t pid = finder_pid(finder, identity);
    return pid > 0 ? process_look(pid, inode, NULL) : pid ? PROCESS_HIDDEN : PROCESS_GONE;
}

void sweep_members(struct pool *pool, ino_t inode, uint64_t now)
{
    struct finder finder = {.pool = pool};
    FOR_EACH_MEMBER(member, pool) {
        union member_identity identity = member_identity(member);
        struct look *look = &looks[member - pool->header->members.places];
        if (look->image != identity.image)
            *look = (struct look){identity.image, false, now, now + FIRST_LOOK_NS};
        bool takes_snapshot = pool->header->eviction.snapshot >> 32 == identity.image &&
                              identity.space != SPACE_HOME && now - look->first < SNAPSHOT_NS;
        if (now < look->next || identity.image == pool->image || takes_snapshot)
            continue;
        enum sighting sighting = look_at(&finder, identity, inode);
        if (sighting == PROCESS_GONE || (sighting == PROCESS_LACKS_POOL && look->lacked_pool))
            members_remove(pool, identity.image);
        look->lacked_pool = sighting == PROCESS_LACKS_POOL;
        look->next =
            now + (look->lacked_pool ? EXEC_GRACE_NS : MIN(now - look->first, RAREST_LOOK_NS));
    }
    finder_free(&finder);
}

struct lingerers sweep_find_lingerers(const struct pool *pool, ino_t inode, uint32_t except)
{
    struct lingerers found = {0};
    struct finder finder = {.pool = pool};
    FOR_EACH_MEMBER(member, pool) {
        union member_identity identity = member_identity(member);
        if (identity.image == pool->image || identity.image == except)
            continue;
        enum sighting sighting = look_at(&finder, identity, inode);
        found.have_pool |= sighting == PROCESS_HAS_POOL;
        found.lack_pool |= sighting == PROCESS_LACKS_POOL || sighting == PROCESS_HIDDEN;
    }
    finder_free(&finder);
    return found;
}
