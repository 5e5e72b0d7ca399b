#include "runtime/sites/watch.h"

#include "patcher/globs.h"
#include "runtime/event/process.h"
#include "runtime/os/spin_lock.h"

#include <locale.h>
#include <string.h>

struct watches {
    struct glob_set *sets[TRIGGERS_MAX];
    uint64_t ns[TRIGGERS_MAX];
    size_t count;
};

static struct watches watches;
static _Atomic bool has_watches;
static _Atomic uint64_t matches, overruled;
static spin_lock lock;
static locale_t plain_locale;

static void free_sets(struct watches *old)
{
    while (old->count)
        glob_set_free(old->sets[--old->count]);
}

bool watch_configure(const option_triggers *triggers)
{
    struct watches fresh = {0};
    memcpy(fresh.ns, triggers->ns, sizeof fresh.ns);
    while (fresh.count < triggers->globs.count &&
           (fresh.sets[fresh.count] = glob_set_new(triggers->globs.items + fresh.count, 1)))
        fresh.count++;
    bool made = fresh.count == triggers->globs.count;
    if (!plain_locale)
        plain_locale = newlocale(LC_ALL_MASK, "C", NULL);
    spin_take(&lock);
    struct watches old = watches;
    watches = fresh;
    has_watches = fresh.count;
    matches = overruled = 0;
    spin_release(&lock);
    free_sets(&old);
    return made;
}

static uint16_t flags_for(const char *name)
{
    uint16_t flags = 0;
    uint64_t least = UINT64_MAX, matching = 0;
    spin_take(&lock);
    /* In other locales fnmatch() may call malloc(), or load a library. */
    locale_t programs = uselocale(plain_locale);
    for (size_t i = 0; i < watches.count; i++) {
        if (!glob_set_match(watches.sets[i], name))
            continue;
        matching |= 1ULL << i;
        if (watches.ns[i] < least) {
            least = watches.ns[i];
            flags = (uint16_t)(ID_WATCHED | i << ID_TRIGGER_SHIFT);
        }
    }
    matches |= matching;
    overruled |= matching & ~(1ULL << (flags >> ID_TRIGGER_SHIFT));
    uselocale(programs);
    spin_release(&lock);
    return flags;
}

bool watch_classify(uint32_t id, const char *name)
{
    uint16_t flags = PEEK(has_watches) ? flags_for(name) : 0;
    POKE(process.ids[id], (PEEK(process.ids[id]) & (ID_RECORDED | ID_VALUES)) | flags);
    return flags;
}

void watch_tell_pool(struct pool *pool)
{
    *pool->header->outcome.matched |= matches;
    pool->header->outcome.shared_triggers |= overruled;
}

void watch_after_fork(void)
{
    spin_release(&lock);
}
