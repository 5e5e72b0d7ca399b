#include "runtime/sites/scopes.h"

#include "fdr/base/hash.h"
#include "runtime/event/own_work.h"
#include "runtime/event/track.h"
#include "runtime/event/untraced.h"
#include "runtime/os/memory.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/watch.h"

#include <string.h>

enum { NAMES_MAX = 1 << 18, SLOTS = 2 * NAMES_MAX, NAME_SIZE_MAX = 4096, RECENT = 1024 };

/* Never freed or changed, so threads read them with no lock. */
struct scope_name {
    struct scope_name *older;
    uint32_t id;
    uint32_t described_in;
    char text[];
};

static const struct scope_name *_Atomic *_Atomic slots;
static const struct scope_name *_Atomic recent[RECENT]; /* By the address of the caller's string. */
static struct scope_name *newest;
static _Atomic uint32_t name_count;

static spin_lock lock;

static void describe(struct scope_name *name, struct sink *sink)
{
    if (name->described_in == sink->number)
        return;
    name->described_in = sink->number;
    struct fdr_scope_block block = {0, name->id};
    tracks_add_name(sink, FDR_BLOCK_SCOPE, &block, sizeof block,
                    offsetof(struct fdr_scope_block, image), name->text);
}

void scopes_describe(struct sink *sink)
{
    spin_take(&lock);
    for (struct scope_name *name = newest; name; name = name->older)
        describe(name, sink);
    spin_release(&lock);
}

void scopes_classify(void)
{
    spin_take(&lock);
    for (const struct scope_name *name = newest; name; name = name->older)
        watch_classify(name->id, name->text);
    spin_release(&lock);
}

void scopes_after_fork(void)
{
    spin_release(&lock);
}

static const struct scope_name *_Atomic *slot_for(const char *text)
{
    const struct scope_name *name;
    size_t at = hash_bytes(0, text, untraced_strnlen(text, NAME_SIZE_MAX));
    while ((name = slots[at %= SLOTS]) && !untraced_is_equal(name->text, text, NAME_SIZE_MAX))
        at++;
    return &slots[at];
}

/* Nothing here calls malloc(), or waits for a thread that may: the scope may be inside the
 * program's allocator, or in a signal handler. */
static void add_name(const char *text, struct sink *sink)
{
    if ((!slots && !(slots = map_zeros(SLOTS * sizeof *slots))) || *slot_for(text) ||
        name_count == NAMES_MAX)
        return;
    size_t length = strnlen(text, NAME_SIZE_MAX);
    struct scope_name *name = take_zeros(sizeof *name + length + 1);
    if (!name || !(name->id = ids_allocate(1)))
        return;
    memcpy(name->text, text, length);
    name->older = newest;
    /* A fork may copy us at any point. */
    atomic_thread_fence(memory_order_release);
    newest = name;
    if (watch_classify(name->id, name->text) && sink)
        watch_tell_pool(&sink->pool);
    if (sink)
        describe(name, sink);
    *slot_for(text) = name;
    if (++name_count == NAMES_MAX)
        warning("scopes with further new names are dropped: %d names are the limit; put what "
                "varies in the detail",
                NAMES_MAX);
}

static int add_name_locked(void *text)
{
    process_adopt_fork();
    spin_take(&lock);
    struct sink *sink = sink_hold();
    add_name(text, sink);
    sink_drop(sink);
    spin_release(&lock);
    return 0;
}

__attribute__((noinline)) static const struct scope_name *find(const char *text)
{
    if ((!slots || !*slot_for(text)) && name_count < NAMES_MAX)
        own_work(add_name_locked, (void *)text);
    return slots ? *slot_for(text) : NULL;
}

uint32_t scopes_id(const char *text)
{
    const struct scope_name *_Atomic *place = &recent[hash_word(0, (uintptr_t)text) % RECENT];
    const struct scope_name *name = atomic_load_explicit(place, memory_order_acquire);
    if (UNLIKELY(!name || !untraced_is_equal(name->text, text, NAME_SIZE_MAX)))
        atomic_store_explicit(place, name = find(text), memory_order_release);
    return name ? name->id : 0;
}
