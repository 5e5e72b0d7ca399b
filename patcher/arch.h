/* What a CPU port supplies. These are pure functions over bytes, so any host runs either port. */
#ifndef PATCHER_ARCH_H
#define PATCHER_ARCH_H

#include "patcher/sled_map.h"

/* A patched sled calls through a slot: a pointer in data near the code. Unlike a jump island, that
 * needs no executable memory of ours and puts no instruction outside the unwind tables. */
struct sled_slot {
    uint64_t trampoline;
    uint64_t id; /* For a sled with no room for its own. */
};

/* A sled in a file or in memory. */
struct sled_site {
    enum sled_kind kind;
    uint64_t address;
    const uint8_t *code;
    size_t available; /* Bytes from `code` to the end of its segment. */
    bool in_loop;     /* An entry sled that its function may jump back to. */
};

enum { SLED_SIZE_MAX = 36 };

/* A sled is a head and a body. The body is written once, while the head skips it. After that only
 * the head changes, in one store, because a thread may be parked in the body for any time. */
struct sled_patch {
    uint8_t off[SLED_SIZE_MAX]; /* A head that does nothing, and our body. */
    uint32_t on_head;
    uint8_t size;
    uint8_t head_size; /* 2 or 4 */
};

struct sled_arch {
    const char *name;
    uint64_t reach; /* How far from a sled its slot may be. */

    size_t (*size)(enum sled_kind kind);

    /* NULL if the bytes are a sled of this kind as the compiler leaves it, else why they are not.
     */
    const char *(*check)(const struct sled_site *site);

    /* Whether a tail call follows this sled. Not every compiler says so in its kind. */
    bool (*is_tail)(const struct sled_site *site);

    /* Whether a conditional jump follows this tail sled. Such a sled needs a slot of its own. */
    bool (*is_conditional)(const struct sled_site *site);

    /* Whether data below the stack pointer may be live here, so that the sled has to step over it.
     * Such a sled needs a slot of its own too. */
    bool (*has_live_red_zone)(const struct sled_site *site);

    /* Whether the `size` bytes from this idle entry sled on may jump back to it, or to the
     * function's `start` just before it. LLVM puts the sled inside a loop that starts at the first
     * instruction. It may err on the side of yes. */
    bool (*may_be_in_loop)(const struct sled_site *site, size_t size, uint64_t start);

    /* The site must have passed `check` at some time. Event sleds keep the compiler's body. */
    void (*encode)(const struct sled_site *site, uint32_t id, uint64_t slot,
                   struct sled_patch *patch);

    /* An exit sled as the compilers usually leave it. */
    const void *idle_exit;
};

extern const struct sled_arch sled_arch_x86_64, sled_arch_aarch64;

static inline const struct sled_arch *sled_arch_of(const struct sled_map *map)
{
    return map->machine == EM_X86_64 ? &sled_arch_x86_64 : &sled_arch_aarch64;
}

static inline bool sled_is_event(enum sled_kind kind)
{
    return kind == SLED_CUSTOM_EVENT || kind == SLED_TYPED_EVENT;
}

/* Whether this idle exit sled holds the return, and does not stand before one. */
static inline bool sled_is_return(const struct sled_map *map, const struct sled_site *site)
{
    return map->machine == EM_X86_64 && site->kind == SLED_EXIT && site->code &&
           *site->code == 0xc3;
}

/* Whether the function's first sled, which has passed its check, is an entry that it may jump back
 * to. */
bool sled_may_be_in_loop(const struct sled_map *map, uint32_t function,
                         const struct sled_site *first);

/* NULL if the sled is safe to patch, else the reason. `site->code` is NULL for an address outside
 * the file's code. */
const char *sled_check(const struct sled_map *map, const struct sled_site *site);

/* NULL if the function's sleds, taken together, would record it rightly; else why not. */
const char *sled_check_function(const struct sled_map *map, uint32_t function);

#endif
