#include "runtime/entry/memory_lock.h"

#include "runtime/event/own_work.h"
#include "runtime/event/sink.h"
#include "runtime/os/mappings.h"
#include "runtime/sites/ids.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* A pass over all memory but the pool and the id tables. */
struct pass {
    bool locks;
    unsigned lock_flags;
    const void *pool;
    uint64_t size;
};

static bool holds(const struct mapping *mapping, const void *address)
{
    return (uintptr_t)address - mapping->start < mapping->end - mapping->start;
}

static void visit_range(struct pass *pass, uintptr_t start, uintptr_t end)
{
    pass->size += end - start;
    if (pass->locks)
        mlock2((void *)start, end - start, pass->lock_flags);
}

static bool visit_mapping(const struct mapping *mapping, void *pointer)
{
    struct pass *pass = pointer;
    uintptr_t start = mapping->start;
    /* The tables may have merged with a neighbour. */
    if (holds(mapping, id_tables)) {
        visit_range(pass, start, (uintptr_t)id_tables);
        start = (uintptr_t)(id_tables + 1);
    }
    if (!holds(mapping, pass->pool))
        visit_range(pass, start, mapping->end);
    return true;
}

static int make_pass(void *pointer)
{
    struct pass *pass = pointer;
    struct sink *sink = sink_hold();
    pass->pool = sink ? sink->pool.header : NULL;
    mappings_for_each(visit_mapping, pass);
    sink_drop(sink);
    return 0;
}

/* The kernel compares the limit with the whole address space, reservations included. */
static bool would_fit_untraced(void)
{
    struct pass pass = {0};
    struct rlimit limit;
    own_work(make_pass, &pass);
    return pass.size && !getrlimit(RLIMIT_MEMLOCK, &limit) && pass.size <= limit.rlim_cur;
}

int memory_lock_all(int (*lock_all)(int), int flags)
{
    if (!(flags & MCL_CURRENT))
        return lock_all(flags);
    int error = errno;
    if (lock_all(flags | MCL_ONFAULT) && (errno != ENOMEM || !would_fit_untraced()))
        return -1;
    errno = error;
    own_work(make_pass,
             &(struct pass){.locks = true, .lock_flags = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0});
    /* By itself, this changes no mapping that exists. */
    return flags & MCL_FUTURE ? lock_all(flags & ~MCL_CURRENT) : 0;
}
