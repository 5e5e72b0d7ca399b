#include "runtime/sites/scopes.h"

#include "fdr/base/hash.h"
#include "runtime/os/lock.h"
#include "runtime/os/memory.h"
#include "runtime/os/notice.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/ids.h"

#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

enum {
    NAMES_MAX = 1 << 18,
    SLOTS = 2 * NAMES_MAX,
    NAME_SIZE_MAX = 4096,
    RECENT = 1024,
    ARENA_SIZE = 64 << 10
};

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

static void describe(struct scope_name *name, struct session *session)
{
    if (!session || name->described_in == session->pool_number)
        return;
    name->described_in = session->pool_number;
    struct fdr_scope_block block = {session->image, name->id};
    pool_add_text_block(&session->pool, FDR_BLOCK_SCOPE, &block, sizeof block, name->text);
}

void scopes_describe(struct session *session)
{
    for (struct scope_name *name = newest; name; name = name->older)
        describe(name, session);
}

void scopes_classify(void)
{
    for (const struct scope_name *name = newest; name; name = name->older)
        choices_watch(name->id, name->text);
}

static const struct scope_name *_Atomic *slot_for(const char *text)
{
    const struct scope_name *name;
    size_t at = hash_bytes(0, text, strnlen(text, NAME_SIZE_MAX));
    while ((name = slots[at %= SLOTS]) && strncmp(name->text, text, NAME_SIZE_MAX) != 0)
        at++;
    return &slots[at];
}

/* Not malloc(): the scope may be inside the program's allocator, or in a signal handler. */
static void *allocate(size_t size)
{
    static char *arena;
    static size_t left;
    size = roundup(size, alignof(struct scope_name));
    if (size > left)
        left = (arena = map_zeros(ARENA_SIZE)) ? ARENA_SIZE : 0;
    if (size > left)
        return NULL;
    left -= size;
    return arena + left;
}

static int add_name(void *text)
{
    if ((!slots && !(slots = map_zeros(SLOTS * sizeof *slots))) || *slot_for(text) ||
        name_count == NAMES_MAX)
        return 0;
    size_t length = strnlen(text, NAME_SIZE_MAX);
    struct scope_name *name = allocate(sizeof *name + length + 1);
    if (!name || !(name->id = ids_allocate(1)))
        return 0;
    memcpy(name->text, text, length);
    name->older = newest;
    newest = name;
    if (choices_watch(name->id, name->text) && process.session)
        choices_note_matches(process.session);
    describe(name, process.session);
    *slot_for(text) = name;
    if (++name_count == NAMES_MAX)
        warning("scopes with further new names are dropped: %d names are the limit; put what "
                "varies in the detail",
                NAMES_MAX);
    return 0;
}

__attribute__((noinline)) static const struct scope_name *find(const char *text)
{
    if ((!slots || !*slot_for(text)) && name_count < NAMES_MAX)
        locked_call(add_name, (void *)text);
    return slots ? *slot_for(text) : NULL;
}

uint32_t scopes_id(const char *text)
{
    const struct scope_name *_Atomic *place = &recent[hash_word(0, (uintptr_t)text) % RECENT];
    const struct scope_name *name = atomic_load_explicit(place, memory_order_acquire);
    if (UNLIKELY(!name || strcmp(name->text, text) != 0))
        atomic_store_explicit(place, name = find(text), memory_order_release);
    return name ? name->id : 0;
}
